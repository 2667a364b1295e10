/* The trusted side: between the code that sgx_edger8r generates and the Rust library. */

#include <stdlib.h>

#include "kernels_t.h"

struct reply_t kernel_create(const uint8_t *name, size_t name_bytes, const uint64_t *args);
struct reply_t kernel_run(uint32_t number, const uint64_t *args, const uint8_t *input,
                          size_t input_bytes, uint8_t *output, size_t output_bytes);
size_t kernel_error(uint8_t *text, size_t room);

static int switchless_ocalls;

struct reply_t ecall_create(const uint8_t *name, size_t name_bytes, struct args_t args,
                            int switchless)
{
    switchless_ocalls = switchless;
    return kernel_create(name, name_bytes, args.values);
}

size_t ecall_error(uint8_t *text, size_t room)
{
    return kernel_error(text, room);
}

struct reply_t ecall_run(uint32_t number, struct args_t args, const uint8_t *input,
                         size_t input_bytes, uint8_t *output, size_t output_bytes)
{
    return kernel_run(number, args.values, input, input_bytes, output, output_bytes);
}

struct reply_t ecall_run_switchless(uint32_t number, struct args_t args, const uint8_t *input,
                                    size_t input_bytes, uint8_t *output, size_t output_bytes)
{
    return kernel_run(number, args.values, input, input_bytes, output, output_bytes);
}

void ecall_ping(void)
{
    ocall_ping();
}

sgx_status_t glue_ocall(int64_t *result, uint32_t number, uint64_t argument, const uint8_t *input,
                        size_t input_bytes, uint8_t *output, size_t output_bytes)
{
    /* The generated code checks the address of an empty buffer too, and Rust's is made up. */
    return (switchless_ocalls ? ocall_host_switchless : ocall_host)(
        result, number, argument, input_bytes ? input : NULL, input_bytes,
        output_bytes ? output : NULL, output_bytes);
}

void glue_die(const uint8_t *text, size_t bytes)
{
    ocall_die(text, bytes);
    abort();
}

/* Rust's precompiled core and alloc name these, although nothing unwinds. */
__attribute__((weak)) void rust_eh_personality(void)
{
    abort();
}

__attribute__((weak)) void _Unwind_Resume(void)
{
    abort();
}

/* The SDK's runtime names these parts of its crypto library. The kernels have their own ciphers
 * and seal nothing, so that library is not linked. */
sgx_status_t sgx_init_crypto_lib(uint64_t features, uint32_t *cpuid_table)
{
    (void)features, (void)cpuid_table;
    return SGX_SUCCESS;
}

sgx_status_t sgx_rijndael128_cmac_msg(const void *key, const uint8_t *text, uint32_t bytes,
                                      void *mac)
{
    (void)key, (void)text, (void)bytes, (void)mac;
    abort();
}
