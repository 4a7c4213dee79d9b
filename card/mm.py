import torch,time
for d in (torch.complex64,torch.complex128):
  for n in (256,1024,2048):
    a=torch.randn(n,n,dtype=d,device='cuda'); b=1e9
    for _ in range(8): t=time.perf_counter(); a@a; torch.cuda.synchronize(); b=min(b,time.perf_counter()-t)
    print(round(b*1e6),end=' ')
print(torch.backends.cuda.matmul.allow_tf32)
for s in ((4096,4,4),(1024,32,32),(64,128,128),(32,256,256)):
    a=torch.randn(s,device='cuda'); b=1e9
    for _ in range(5): t=time.perf_counter(); torch.linalg.lu(a); torch.cuda.synchronize(); b=min(b,time.perf_counter()-t)
    print(round(b*1e6),end=' ')
print()
