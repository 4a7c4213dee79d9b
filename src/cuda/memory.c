/* Where the arenas of GPUs and of pinned memory get their pages. */
#include "cuda/runtime.h"
#include "memory/arena.h"

#define PAGE ((size_t)2 << 20)
/* Reserving addresses costs nothing, and with plenty of them there is always room to map pages side by side. */
enum { REGION_PER_CARD = 4 };
/* For a larger request, it is cheaper to ask how much is free than to map pages until that fails. */
#define LARGE_REQUEST (16 * PAGE)

static size_t available(int device) {
  size_t free_bytes = 0, total;
  if (gpu_enter(device) == TY_OK) gpu_ignore(cudaMemGetInfo(&free_bytes, &total));
  return free_bytes;
}

/* ---- Pages mapped into reserved addresses ---- */

static CUmemLocation location_of(int device) { return (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, device}; }

static CUmemAllocationProp memory_of(int device) {
  return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location_of(device)};
}

static bool can_map(int device) {
  CUmemAllocationProp memory = memory_of(device);
  size_t granule;
  return gpu_attribute(device, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) &&
         gpu_driver.cuMemGetAllocationGranularity(&granule, &memory, CU_MEM_ALLOC_GRANULARITY_MINIMUM) ==
             CUDA_SUCCESS &&
         PAGE % granule == 0;
}

static ty_status reserve(int device, size_t bytes, char **address) {
  CUdeviceptr start = 0;
  TY_TRY(gpu_enter(device));
  CUresult result = gpu_driver.cuMemAddressReserve(&start, bytes, PAGE, 0, 0);
  *address = (char *)start;
  /* Only the size can be an invalid value here, so that error means a lack of memory. */
  return gpu_check(result == CUDA_ERROR_INVALID_VALUE ? CUDA_ERROR_OUT_OF_MEMORY : result, "reserve GPU addresses");
}

static void release(int device, char *address, size_t bytes) {
  if (gpu_enter(device) == TY_OK) gpu_driver.cuMemAddressFree((CUdeviceptr)address, bytes);
}

static void unmap(int device, char *address, size_t bytes) {
  if (gpu_enter(device) != TY_OK) return;
  for (size_t offset = 0; offset < bytes; offset += PAGE) gpu_driver.cuMemUnmap((CUdeviceptr)address + offset, PAGE);
}

/* A mapping can be undone only as a whole, so each page is mapped by itself. The mapping keeps the memory alive, so the
 * handle is not kept. */
static CUresult map_page(int device, char *address) {
  CUmemAllocationProp memory = memory_of(device);
  CUmemGenericAllocationHandle handle;
  CUresult result = gpu_driver.cuMemCreate(&handle, PAGE, &memory, 0);
  if (result != CUDA_SUCCESS) return result;
  result = gpu_driver.cuMemMap((CUdeviceptr)address, PAGE, 0, handle, 0);
  gpu_driver.cuMemRelease(handle);
  return result;
}

static CUresult grant_access(int device, char *address, size_t bytes) {
  CUmemAccessDesc access = {location_of(device), CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  return gpu_driver.cuMemSetAccess((CUdeviceptr)address, bytes, &access, 1);
}

/* Only to GPUs in use, as each makes mapping slower. A copy to any other goes through the host. */
static void grant_to_peers(int device, char *address, size_t bytes) {
  static atomic_bool in_use[TY_MAX_GPUS];
  in_use[device] = true;
  for (int peer = 0; peer < TY_MAX_GPUS; peer++) {
    int reaches = 0;
    if (peer != device && in_use[peer]) gpu_ignore(cudaDeviceCanAccessPeer(&reaches, peer, device));
    if (reaches) grant_access(peer, address, bytes);
  }
}

static ty_status map(int device, char *address, size_t bytes) {
  size_t room = SIZE_MAX, total, mapped = 0;
  TY_TRY(gpu_enter(device));
  if (bytes > LARGE_REQUEST) TY_TRY(gpu_check(cudaMemGetInfo(&room, &total), "ask for the GPU's free memory"));
  CUresult result = bytes <= room ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
  while (result == CUDA_SUCCESS && mapped < bytes) {
    result = map_page(device, address + mapped);
    if (result == CUDA_SUCCESS) mapped += PAGE;
  }
  if (result == CUDA_SUCCESS) result = grant_access(device, address, bytes);
  if (result == CUDA_SUCCESS)
    grant_to_peers(device, address, bytes);
  else
    unmap(device, address, mapped);
  return gpu_check(result, "map GPU memory");
}

/* ---- Segments, for a card that cannot map ---- */

static ty_status new_segment(int device, size_t bytes, char **address) {
  TY_TRY(gpu_enter(device));
  return gpu_check(cudaMalloc((void **)address, bytes), "get GPU memory");
}

static void free_segment(int device, char *address, size_t bytes) {
  (void)bytes;
  if (gpu_enter(device) == TY_OK) gpu_ignore(cudaFree(address));
}

/* ---- Pinned segments. Every GPU can use them, so they are made on the thread's own, and start no other. ---- */

static ty_status new_pinned(int device, size_t bytes, char **address) {
  if (bytes > LARGE_REQUEST && bytes > ty_host_pages.available(device)) return TY_NO_HOST_MEMORY();
  TY_TRY(gpu_enter(ty_cuda_selected().device));
  return gpu_check(cudaHostAlloc((void **)address, bytes, cudaHostAllocPortable), "get pinned memory");
}

static void free_pinned(int device, char *address, size_t bytes) {
  (void)device, (void)bytes;
  if (gpu_enter(ty_cuda_selected().device) == TY_OK) gpu_ignore(cudaFreeHost(address));
}

ty_status gpu_memory_source(int device, ty_memory_source *source) {
  if (device == TY_HOST) {
    *source = (ty_memory_source){PAGE, 0, new_pinned, free_pinned, .available = ty_host_pages.available};
    return TY_OK;
  }
  size_t free_bytes, total;
  TY_TRY(gpu_enter(device));
  TY_TRY(gpu_check(cudaMemGetInfo(&free_bytes, &total), "ask for the GPU's free memory"));
  size_t region = ty_round_up(REGION_PER_CARD * total, PAGE);
  *source = can_map(device) ? (ty_memory_source){PAGE, region, reserve, release, map, unmap, available}
                            : (ty_memory_source){PAGE, 0, new_segment, free_segment, .available = available};
  return TY_OK;
}
