import sys, time, torch
device, n = sys.argv[1], int(float(sys.argv[2]))
sync = torch.cuda.synchronize if device != "cpu" else lambda: None

for dtype in torch.float32, torch.float64:
    u = torch.rand(n, device=device, dtype=dtype)
    a, b, small, large = u * 8.9 + 0.1, u * 3 + 1, u * 10, u * 1000
    B = torch.distributions.Beta(a, b, validate_args=False)
    x, y, t = torch._standard_gamma(a), B.sample(), a + b
    for f in [lambda: torch.empty_like(u).bernoulli_(0.3), lambda: u.bernoulli(), lambda: torch.empty_like(u).exponential_(2),
              lambda: torch._standard_gamma(a), lambda: torch._standard_gamma(b), B.sample, lambda: torch.poisson(small), lambda: torch.poisson(large),
              lambda: torch._standard_gamma_grad(a, x), lambda: torch._dirichlet_grad(y, a, t)]:
        best, reps = 1e9, 2 if device == "cpu" else 10
        for _ in range(3):
            sync(); s = time.perf_counter()
            for _ in range(reps): f()
            sync(); best = min(best, (time.perf_counter() - s) / reps)
        print(f"{best*1e6:9.1f}")
