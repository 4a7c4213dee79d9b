/* The part of cuDNN 9 that convolution uses. It is no part of the toolkit, so its headers may be missing. */
#pragma once

#include <stddef.h>

enum { DNN_MAJOR = 9 };
enum {
  DNN_SUCCESS,
  DNN_NOT_SUPPORTED = 3000,
  DNN_STATUS_FAMILY = 1000,
  DNN_NO_HOST_MEMORY = 4003,
  DNN_NO_DEVICE_MEMORY
};
enum { DNN_FLOAT, DNN_DOUBLE, DNN_HALF, DNN_BFLOAT16 = 9 };
enum { DNN_DEFAULT_MATH, DNN_TENSOR_OP_MATH, DNN_FMA_MATH = 3 };
enum { DNN_NCHW = 0, DNN_CROSS_CORRELATION = 1 };

/* Each of the three products takes two arrays and gives the third. */
#define DNN_WORKSPACE                                                                                                  \
  (void *handle, void *first, void *second, void *convolution, void *result, int algorithm, size_t *bytes)
#define DNN_PRODUCT                                                                                                    \
  (void *handle, const void *alpha, void *first, const void *first_data, void *second, const void *second_data,        \
   void *convolution, int algorithm, void *workspace, size_t workspace_bytes, const void *beta, void *result,          \
   void *result_data)

/* X(result, symbol, parameters) */
#define DNN_FUNCTIONS(X)                                                                                               \
  X(const char *, cudnnGetErrorString, (int status))                                                                   \
  X(int, cudnnCreate, (void **handle))                                                                                 \
  X(int, cudnnDestroy, (void *handle))                                                                                 \
  X(int, cudnnSetStream, (void *handle, void *stream))                                                                 \
  X(int, cudnnCreateTensorDescriptor, (void **tensor))                                                                 \
  X(int, cudnnCreateFilterDescriptor, (void **filter))                                                                 \
  X(int, cudnnCreateConvolutionDescriptor, (void **convolution))                                                       \
  X(int, cudnnDestroyTensorDescriptor, (void *tensor))                                                                 \
  X(int, cudnnDestroyFilterDescriptor, (void *filter))                                                                 \
  X(int, cudnnDestroyConvolutionDescriptor, (void *convolution))                                                       \
  X(int, cudnnSetTensor4dDescriptor, (void *tensor, int format, int type, int n, int c, int h, int w))                 \
  X(int, cudnnSetFilter4dDescriptor, (void *filter, int type, int format, int k, int c, int h, int w))                 \
  X(int, cudnnSetConvolution2dDescriptor,                                                                              \
    (void *convolution, int padding_h, int padding_w, int stride_h, int stride_w, int dilation_h, int dilation_w,      \
     int mode, int math_type))                                                                                         \
  X(int, cudnnSetConvolutionGroupCount, (void *convolution, int groups))                                               \
  X(int, cudnnSetConvolutionMathType, (void *convolution, int math))                                                   \
  X(int, cudnnGetConvolutionForwardWorkspaceSize, DNN_WORKSPACE)                                                       \
  X(int, cudnnGetConvolutionBackwardDataWorkspaceSize, DNN_WORKSPACE)                                                  \
  X(int, cudnnGetConvolutionBackwardFilterWorkspaceSize, DNN_WORKSPACE)                                                \
  X(int, cudnnConvolutionForward, DNN_PRODUCT)                                                                         \
  X(int, cudnnConvolutionBackwardData, DNN_PRODUCT)                                                                    \
  X(int, cudnnConvolutionBackwardFilter, DNN_PRODUCT)

typedef struct {
#define X(result, symbol, parameters) result(*symbol) parameters;
  DNN_FUNCTIONS(X)
#undef X
} dnn_functions;
