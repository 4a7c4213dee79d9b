# Under 25 s. Source it after `go`.
export PYTHONPATH=bench:spec/differential:$PYTHONPATH LUA=${LUA:-lua5.4}
for s in 1 2; do timeout 12 python3 spec/differential/run.py --device cuda --only interpolate interpolate_gradient --jobs 2 --each 30 --seed $s > $OUT/media_diff$s.log 2>&1 & done
for g in 'photographs: *x3000x*' 'photographs: *x1080x*' 'photographs: *x[34][78][50]x*' 'maps: *float32*' 'maps: *bfloat*' 'gradients: *' 'others*'; do timeout 11 python3 bench/media.py --device cuda --seconds 0.0001 --only "$g" >/dev/null 2>&1 & done
python3 -c "
import torch,torch.nn.functional as F
x=torch.randn(1,1,9,8).double();f=lambda x:F.interpolate(x,(3,1),mode='bilinear',antialias=True).cpu()
print(torch.__version__,'its cpu against its cuda:',(f(x)-f(x.cuda())).abs().max())" &
wait
timeout 12 python3 bench/media.py --device cuda --seconds 0.005 > $OUT/media_bench.log 2>&1
tail -n 3 $OUT/media_diff*.log; tail -n 4 $OUT/media_bench.log
