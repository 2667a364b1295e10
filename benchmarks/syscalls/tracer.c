// A plugin for QEMU 7 (plugin API 1). After the guest calls mark(), it writes each instruction and
// each data access of the next stay in the kernel. Arguments: mark=ADDRESS,out=FILE.
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Debian ships no qemu-plugin.h.
size_t qemu_plugin_tb_n_insns(const void *block);
void *qemu_plugin_tb_get_insn(const void *block, size_t index);
uint64_t qemu_plugin_insn_vaddr(const void *instruction);
bool qemu_plugin_mem_is_store(uint32_t about);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t, void *));
void qemu_plugin_register_vcpu_insn_exec_cb(void *, void (*)(unsigned, void *), int, void *);
void qemu_plugin_register_vcpu_mem_cb(void *, void (*)(unsigned, uint32_t, uint64_t, void *), int,
                                      int, void *);
enum { NO_REGISTERS = 0, READS_AND_WRITES = 3 };

int qemu_plugin_version = 1;
static uint64_t mark;
static FILE *out;
static enum { IDLE, MARKED, INSIDE } state;

static void executed(unsigned cpu, void *at) {
    bool in_kernel = (intptr_t)at < 0;
    if ((uint64_t)at == mark) state = MARKED;
    if (state != IDLE && in_kernel) {
        state = INSIDE;
        fprintf(out, "i %" PRIx64 "\n", (uint64_t)at);
    } else if (state == INSIDE) {
        state = IDLE;
        fputs("end\n", out);
        fflush(out);
    }
}

static void accessed(unsigned cpu, uint32_t about, uint64_t at, void *unused) {
    if (state == INSIDE)
        fprintf(out, "%c %" PRIx64 "\n", qemu_plugin_mem_is_store(about) ? 'w' : 'r', at);
}

static void translated(uint64_t id, void *block) {
    for (size_t index = 0; index < qemu_plugin_tb_n_insns(block); index++) {
        void *each = qemu_plugin_tb_get_insn(block, index);
        void *at = (void *)qemu_plugin_insn_vaddr(each);
        qemu_plugin_register_vcpu_insn_exec_cb(each, executed, NO_REGISTERS, at);
        qemu_plugin_register_vcpu_mem_cb(each, accessed, NO_REGISTERS, READS_AND_WRITES, NULL);
    }
}

int qemu_plugin_install(uint64_t id, const void *about, int count, char **arguments) {
    if (count != 2) return 1;
    mark = strtoull(strchr(arguments[0], '=') + 1, NULL, 16);
    out = fopen(strchr(arguments[1], '=') + 1, "w");
    qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
    return out == NULL;
}
