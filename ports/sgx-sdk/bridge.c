/* The untrusted side: a library that enclavelab-workloads loads in place of its own glue.
 *
 * The backend reads the lines that are printed here. */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include <sgx_urts.h>
#include <sgx_uswitchless.h>

#include "kernels_u.h"

#define EXPORT __attribute__((visibility("default")))
#define WARM_UP_SECONDS 20
#define PINGS_IN_A_BURST 64

typedef int64_t host_t(uint32_t, uint64_t, const uint8_t *, size_t, uint8_t *, size_t);
enum { OCALLS = SGX_USWITCHLESS_WORKER_TYPE_UNTRUSTED, ECALLS = SGX_USWITCHLESS_WORKER_TYPE_TRUSTED };

struct enclave {
    sgx_enclave_id_t id;
    int switchless;
    /* The workers' own counters, which live as long as the enclave, and their values once warm. */
    const volatile sgx_uswitchless_worker_stats_t *volatile live[2];
    sgx_uswitchless_worker_stats_t warm[2];
};

static host_t *host;
/* A callback has no argument to say whose worker it is, so the caller creates one at a time. */
static struct enclave *volatile starting;

static void check(sgx_status_t status, const char *what)
{
    if (status != SGX_SUCCESS) {
        fprintf(stderr, "sgx-sdk: %s failed with status 0x%04x\n", what, status);
        _exit(1);
    }
}

static uint64_t setting(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

static void on_start(sgx_uswitchless_worker_type_t type, sgx_uswitchless_worker_event_t event,
                     const sgx_uswitchless_worker_stats_t *stats)
{
    struct enclave *enclave = starting;
    (void)event;
    if (enclave && !enclave->live[type])
        enclave->live[type] = stats;
}

static int has_served(const struct enclave *enclave, int type)
{
    return enclave->live[type] && enclave->live[type]->processed;
}

/* Calls fall back silently, so wait until the workers of both sides have taken one. */
static void warm_up(struct enclave *enclave)
{
    time_t deadline = time(NULL) + WARM_UP_SECONDS;
    for (unsigned pings = 1; !has_served(enclave, ECALLS) || !has_served(enclave, OCALLS); pings++) {
        if (time(NULL) > deadline) {
            fputs("sgx-sdk: the switchless workers took no call\n", stderr);
            _exit(1);
        }
        /* A burst keeps a worker awake. A pause lets it run, if it shares this core. */
        if (pings % PINGS_IN_A_BURST == 0)
            usleep(1000);
        check(ecall_ping(enclave->id), "an ECALL");
    }
    for (int type = 0; type < 2; type++)
        enclave->warm[type] = *enclave->live[type];
}

EXPORT struct enclave *bridge_open(const char *image, int switchless, host_t *ocall)
{
    sgx_uswitchless_config_t config = SGX_USWITCHLESS_CONFIG_INITIALIZER;
    const void *features[32] = {[SGX_CREATE_ENCLAVE_EX_SWITCHLESS_BIT_IDX] =
                                    switchless ? &config : NULL};
    struct enclave *enclave = calloc(1, sizeof *enclave);
    check(enclave ? SGX_SUCCESS : SGX_ERROR_OUT_OF_MEMORY, "creating the enclave");

    config.num_uworkers = setting("ENCLAVELAB_SDK_NUM_UWORKERS", 1);
    config.num_tworkers = setting("ENCLAVELAB_SDK_NUM_TWORKERS", 1);
    config.retries_before_fallback = setting("ENCLAVELAB_SDK_RETRIES_BEFORE_FALLBACK", 0);
    config.retries_before_sleep = setting("ENCLAVELAB_SDK_RETRIES_BEFORE_SLEEP", 0);
    config.callback_func[SGX_USWITCHLESS_WORKER_EVENT_START] = on_start;
    host = ocall;
    enclave->switchless = switchless;
    starting = enclave;
    check(sgx_create_enclave_ex(image, (int)setting("ENCLAVELAB_SDK_DEBUG", 1), NULL, NULL,
                                &enclave->id, NULL,
                                switchless ? SGX_CREATE_ENCLAVE_EX_SWITCHLESS : 0, features),
          "creating the enclave");
    if (switchless)
        warm_up(enclave);
    starting = NULL;
    fputs("sgx-sdk: created an enclave in mode " SGX_MODE "\n", stderr);
    return enclave;
}

EXPORT struct reply_t bridge_create(const struct enclave *enclave, const uint8_t *name,
                                    size_t name_bytes, const struct args_t *args)
{
    struct reply_t reply;
    check(ecall_create(enclave->id, &reply, name, name_bytes, *args, enclave->switchless),
          "an ECALL");
    return reply;
}

EXPORT struct reply_t bridge_run(const struct enclave *enclave, uint32_t number,
                                 const struct args_t *args, const uint8_t *input,
                                 size_t input_bytes, uint8_t *output, size_t output_bytes)
{
    struct reply_t reply;
    check((enclave->switchless ? ecall_run_switchless : ecall_run)(
              enclave->id, &reply, number, *args, input_bytes ? input : NULL, input_bytes,
              output_bytes ? output : NULL, output_bytes),
          "an ECALL");
    return reply;
}

EXPORT size_t bridge_error(const struct enclave *enclave, uint8_t *text, size_t room)
{
    size_t bytes;
    check(ecall_error(enclave->id, &bytes, text, room), "an ECALL");
    return bytes;
}

EXPORT void bridge_close(struct enclave *enclave)
{
    for (int type = 0; enclave->switchless && type < 2; type++)
        fprintf(stderr, "sgx-sdk: switchless %s processed=%" PRIu64 " missed=%" PRIu64 "\n",
                type == ECALLS ? "ecalls" : "ocalls",
                enclave->live[type]->processed - enclave->warm[type].processed,
                enclave->live[type]->missed - enclave->warm[type].missed);
    check(sgx_destroy_enclave(enclave->id), "destroying the enclave");
    free(enclave);
}

int64_t ocall_host(uint32_t number, uint64_t argument, const uint8_t *input, size_t input_bytes,
                   uint8_t *output, size_t output_bytes)
{
    return host(number, argument, input, input_bytes, output, output_bytes);
}

int64_t ocall_host_switchless(uint32_t number, uint64_t argument, const uint8_t *input,
                              size_t input_bytes, uint8_t *output, size_t output_bytes)
{
    return host(number, argument, input, input_bytes, output, output_bytes);
}

void ocall_ping(void)
{
}

void ocall_die(const uint8_t *text, size_t bytes)
{
    fprintf(stderr, "sgx-sdk: the kernel gave up: %.*s\n", (int)bytes, (const char *)text);
    _exit(1);
}
