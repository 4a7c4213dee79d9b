unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE; mkdir -p $OUT/logs; SECONDS=0; nvidia-smi -L
sed -i 's/timeout 200/timeout 95/' scratch/one.sh
(timeout 95 python3 spec/differential/run.py --device cuda --each 6 --jobs 6 > $OUT/diff 2>&1; echo diff $SECONDS) &
{ for i in 1 2 3 4 5 6; do echo spec/sweeps/complex_spec.lua $i/6; done; for f in spec/complex/*_spec.lua; do echo $f 2/2; done; sed 's|$| 1/1|; /^spec.complex/s|1/1|1/2|' card/files; } | timeout 100 xargs -P14 -L1 bash scratch/one.sh
echo specs $SECONDS; wait
tail -n+1 $OUT/logs/* > $OUT/specs.log; rm -r $OUT/logs; echo ok $(grep -c '^ok ' $OUT/specs.log) failed $(grep -c '^not ok' $OUT/specs.log); tail -3 $OUT/diff | cut -c1-200
for e in A TYPED STRIDED LEAST; do echo -n "$e "; env $e=1 lua5.4 card/mm.lua; done
timeout 15 bash card/draws.sh; echo $SECONDS
timeout 30 python3 bench/sweep/main.py --device cuda --layouts contiguous --dtypes float32 --shapes square --slowest 24 --only digamma erfinv logcumsumexp trapezoid cosine_similarity mode scatter_reduce bucketize histogram interp; echo $SECONDS
(. card/timings.sh); echo $SECONDS
