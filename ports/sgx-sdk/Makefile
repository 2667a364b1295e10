# Links the kernels into an unsigned enclave, in the current folder. From an empty one:
#   make -f PATH/ports/sgx-sdk/Makefile SGX_SDK=/opt/intel/sgxsdk SGX_MODE=SIM

SGX_SDK ?= /opt/intel/sgxsdk
SGX_MODE ?= HW
CARGO_TARGET_DIR ?= $(CURDIR)/target

PORT := $(dir $(abspath $(lastword $(MAKEFILE_LIST))))
LIB := $(SGX_SDK)/lib64
SIM := $(if $(filter SIM,$(SGX_MODE)),_sim)
WHOLE := $(LIB)/libsgx_tswitchless.a $(LIB)/libsgx_trts$(SIM).a
GROUP := $(LIB)/libsgx_tstdc.a $(LIB)/libsgx_tcxx.a $(LIB)/libsgx_tservice$(SIM).a
FLAGS := -O2 -Wall -Wextra -fvisibility=hidden -I. -I$(SGX_SDK)/include
# The SDK's own libsgx_urts.so only stands in for the platform's, so it must not be found at run time.
RUN_PATH := $(if $(SIM),-Xlinker --disable-new-dtags -Xlinker -rpath=$(LIB))

.PHONY: all kernels.a
.DELETE_ON_ERROR:

all: enclave.so bridge.so enclave.listing sdk.symbols

kernels_t.c: $(PORT)kernels.edl
	$(SGX_SDK)/bin/x64/sgx_edger8r --search-path $(SGX_SDK)/include $<

kernels.a:
	cd $(PORT)trusted && cargo rustc --quiet --locked --profile freestanding \
		--crate-type staticlib --target-dir $(CARGO_TARGET_DIR)
	cp $(CARGO_TARGET_DIR)/freestanding/libenclavelab_trusted.a $@

enclave.so: $(PORT)enclave.c kernels_t.c kernels.a $(PORT)enclave.lds
	$(CC) $(FLAGS) -nostdinc -I$(SGX_SDK)/include/tlibc -fpie -fstack-protector -o $@ \
		$(PORT)enclave.c kernels_t.c -nostdlib -nodefaultlibs -nostartfiles \
		-Wl,--whole-archive $(WHOLE) -Wl,--no-whole-archive \
		-Wl,--start-group $(GROUP) kernels.a -Wl,--end-group \
		-Wl,-Bstatic,-Bsymbolic,--no-undefined,-pie,-eenclave_entry,--export-dynamic \
		-Wl,--defsym,__ImageBase=0,--gc-sections,-z,relro,-z,now,-z,noexecstack \
		-Wl,--version-script=$(PORT)enclave.lds

bridge.so: $(PORT)bridge.c kernels_t.c
	$(CC) $(FLAGS) -fPIC -shared -DSGX_MODE='"$(SGX_MODE)"' -o $@ $< kernels_u.c \
		-Wl,--whole-archive $(LIB)/libsgx_uswitchless.a -Wl,--no-whole-archive \
		-L$(LIB) -lsgx_urts$(SIM) -pthread $(RUN_PATH)

# These two are for the scan for instructions that fault on hardware.
enclave.listing: enclave.so
	objdump --disassemble --no-show-raw-insn $< > $@

sdk.symbols: $(WHOLE) $(GROUP)
	nm --defined-only --portability $^ > $@
