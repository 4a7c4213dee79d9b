/* A kernel's parameters, and the walks that gpu_launch_fused puts behind them. */

template <class Job> struct fused : Job {
#if BEFORE
  before::gpu_walk before;
#endif
#if AFTER
  after::gpu_walk after;
#endif
};
