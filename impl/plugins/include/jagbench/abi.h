/* The boundary between jagbench and a plug-in, in plain C. plugin.h wraps it for C++.
 *
 * A plug-in is a shared object that exports `jagbench_plugin`. It is loaded in a worker process of
 * its own, and called from one thread. Every pointer that it is given stays valid, and unchanged,
 * from `plan` until `destroy`; before `plan` only during that call.
 */
#ifndef JAGBENCH_ABI_H
#define JAGBENCH_ABI_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming): it is C. */
#include <dlpack/dlpack.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define JAGBENCH_ABI_VERSION 1

/* How a backend gets its ragged inputs and outputs. Every tensor is contiguous, and starts at a
 * multiple of 16 bytes. */
enum {
  /* `values` is (rows, ...): one item after another, with no holes. */
  JAGBENCH_PACKED = 0,
  /* `values` is (items, longest, ...). An input's padding may hold anything, NaN included, and
   * whatever is written to an output's is ignored. Operands with several ragged dims have no padded
   * form. */
  JAGBENCH_PADDED = 1,
  /* `items` are separate tensors. `values` has a packed shape and no data. */
  JAGBENCH_LIST = 2
};

typedef struct JagbenchOperand {
  const char* name;
  /* A dense operand, or a ragged one as the layout says. */
  DLTensor values;
  /* How many items a ragged operand has. */
  int64_t count;
  /* Null for a dense operand. Otherwise count + 1 running totals of rows from 0, on the host, in
   * every layout. Several ragged dims count as their product. */
  const int64_t* offsets;
  /* The same where `values` is. Null in a list on a GPU. */
  const int64_t* device_offsets;
  /* Each item with its whole shape: in a list, or if several dims are ragged. Otherwise null. */
  const DLTensor* items;
} JagbenchOperand;

/* One of the op's parameters. A number or a string has a count of 1, true and false are 1 and 0,
 * and one that is unset has a count of 0. */
typedef struct JagbenchParam {
  const char* name;
  int64_t count;
  const double* numbers;      /* Null if it holds strings. */
  const char* const* strings; /* Null if it holds numbers. */
} JagbenchParam;

typedef struct JagbenchCall {
  const char* op;
  const char* pass; /* "forward", "backward" or "train" */
  DLDataType dtype;
  DLDevice device;
  /* The CPU threads that `run` may use. Set from `workspace_bytes` on. */
  int32_t threads;
  /* On a GPU, the cudaStream_t that all work must go to. `run` need not wait for it. Set from
   * `plan` on. */
  void* stream;
  /* In the op's order, less optional inputs that were left out. An output with an input's name is
   * that input, to be updated in place; no other input may be written. Data is null until `plan`.
   */
  const JagbenchOperand* inputs;
  int32_t input_count;
  const JagbenchOperand* outputs;
  int32_t output_count;
  const JagbenchParam* params;
  int32_t param_count;
  /* On the device, uninitialised, and kept from `plan` through every `run`. It counts exactly in
   * the peak. Memory that a backend gets elsewhere shows only on the CPU, as resident memory. */
  void* workspace;
  int64_t workspace_bytes;
} JagbenchCall;

/* A function returns null, or else what went wrong, which fails the cell. Any text must last until
 * the plug-in is next called. */
typedef struct JagbenchBackend {
  const char* name;
  const char* summary;
  int32_t layout;
  /* Asked of every op, pass, dtype and device. To decline a call, it sets `reason`, which starts as
   * null. */
  const char* (*why_unsupported)(const JagbenchCall* call, const char** reason);
  /* May be null, for none. */
  const char* (*workspace_bytes)(const JagbenchCall* call, int64_t* bytes);
  /* May be null. Work that depends on shapes and offsets, and not on elements: those change between
   * runs. It is outside the clock unless the timing is end to end. */
  const char* (*plan)(const JagbenchCall* call, void** state);
  /* Writes every element of the outputs. */
  const char* (*run)(const JagbenchCall* call, void* state);
  /* May be null. Called once for each `plan` that succeeded. */
  void (*destroy)(void* state);
} JagbenchBackend;

typedef struct JagbenchPlugin {
  /* First in every version. */
  int32_t abi_version;
  int32_t backend_count;
  const JagbenchBackend* backends;
} JagbenchPlugin;

/* What it points to must last as long as the process. */
__attribute__((visibility("default"))) const JagbenchPlugin* jagbench_plugin(void);

/* A plug-in may export this too. It gives the names of the op options, such as "window", that the
 * named backend implements, in a list that ends with null; or null for none. A backend is run with
 * no other option, and gets no other option's parameter. The list must last until the next call. */
__attribute__((visibility("default"))) const char* const* jagbench_op_options(const char* backend);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif
