unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE; SECONDS=0; mkdir -p $OUT/logs
sed -i 's/timeout 200/timeout 40/' scratch/one.sh
(lua5.4 card/lu.lua > $OUT/lu0 2>&1) &
{ for i in 1 2 3; do for f in linalg/triangles complex/values complex/complex_gradients; do echo spec/${f}_spec.lua $i/3; done; done; for f in linalg/norms linalg/complex products/cosines sorting/bins reductions/integrals indexing/reducing optim/lbfgs; do echo spec/${f}_spec.lua 1/1; done; } | xargs -P16 -L1 bash scratch/one.sh
wait; tail -n+1 $OUT/logs/* > $OUT/specs.log; rm -r $OUT/logs; echo ok $(grep -c '^ok ' $OUT/specs.log) $SECONDS; grep -A1 '^not ok' $OUT/specs.log | cut -c1-200
lua5.4 card/lu.lua; lua5.4 card/mm.lua; PLAIN=1 lua5.4 card/mm.lua; python3 card/mm.py; echo $SECONDS
timeout 25 python3 bench/fft.py --device cuda --seconds 0.005 --only '*float64*' > $OUT/fft; tail -9 $OUT/fft
