//! ECALLs and OCALLs through Intel's SGX SDK, by way of `ports/sgx-sdk/bridge.c`.
//!
//! The bridge is loaded at run time, so this executable builds and runs without the SDK. When the
//! SDK itself fails, the bridge says why and ends the process.
//!
//! One ECALL and one OCALL serve all kernels, so a new kernel needs no change to the port. The SDK
//! copies an OCALL's buffers to the calling thread's stack, so keep them well under 1 MiB.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStringExt;
use std::sync::Mutex;
use std::{env, slice};

use enclavelab_workloads::host::{Host, Ocall};
use enclavelab_workloads::kernel::{Args, Call, Result};

use super::{Boundary, Form, System};

const BRIDGE: &str = "ENCLAVELAB_SDK_BRIDGE";
const IMAGE: &str = "ENCLAVELAB_SDK_ENCLAVE";

/// `reply_t` of the EDL file.
#[repr(C)]
struct Reply {
    value: u64,
    failed: u64,
}

type Handle = *mut c_void;
type Serve = unsafe extern "C" fn(u32, u64, *const u8, usize, *mut u8, usize) -> i64;
type Open = unsafe extern "C" fn(*const c_char, c_int, Serve) -> Handle;
type Create = unsafe extern "C" fn(Handle, *const u8, usize, &Args) -> Reply;
type Run = unsafe extern "C" fn(Handle, u32, &Args, *const u8, usize, *mut u8, usize) -> Reply;

pub struct Sdk {
    handle: Handle,
    run: Run,
    error: unsafe extern "C" fn(Handle, *mut u8, usize) -> usize,
    close: unsafe extern "C" fn(Handle),
}

// SAFETY: any thread may call into an enclave, and the bridge only reads the handle meanwhile.
unsafe impl Send for Sdk {}
unsafe impl Sync for Sdk {}

/// Whether the backend `sgx-sdk` started this process.
pub fn is_asked_for() -> bool {
    env::var_os(BRIDGE).is_some()
}

impl Sdk {
    pub fn create(form: Form, name: &str, args: Args) -> Result<Self> {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = ONE_AT_A_TIME.lock();
        let (bridge, image) = (path_in(BRIDGE)?, path_in(IMAGE)?);
        // SAFETY: the types are those of bridge.c, which stays loaded, and the paths are terminated.
        unsafe {
            let library = found(libc::dlopen(bridge.as_ptr(), libc::RTLD_NOW))?;
            let open: Open = function(library, c"bridge_open")?;
            let create: Create = function(library, c"bridge_create")?;
            let sdk = Self {
                run: function(library, c"bridge_run")?,
                error: function(library, c"bridge_error")?,
                close: function(library, c"bridge_close")?,
                handle: open(image.as_ptr(), (form == Form::Switchless).into(), serve),
            };
            sdk.result(create(sdk.handle, name.as_ptr(), name.len(), &args))?;
            Ok(sdk)
        }
    }

    fn result(&self, reply: Reply) -> Result<u64> {
        if reply.failed == 0 {
            return Ok(reply.value);
        }
        let mut text = [0; 512];
        // SAFETY: the buffer goes with its length.
        let bytes = unsafe { (self.error)(self.handle, text.as_mut_ptr(), text.len()) };
        Err(String::from_utf8_lossy(&text[..bytes]).into())
    }
}

impl Boundary for Sdk {
    fn ecall(&self, call: Call<'_>) -> Result<u64> {
        // SAFETY: each buffer goes with its length.
        self.result(unsafe {
            (self.run)(
                self.handle,
                call.function,
                &call.args,
                call.input.as_ptr(),
                call.input.len(),
                call.output.as_mut_ptr(),
                call.output.len(),
            )
        })
    }
}

impl Drop for Sdk {
    fn drop(&mut self) {
        // SAFETY: nothing uses the handle after this.
        unsafe { (self.close)(self.handle) }
    }
}

/// The outer end of every OCALL.
unsafe extern "C" fn serve(
    number: u32,
    argument: u64,
    input: *const u8,
    input_bytes: usize,
    output: *mut u8,
    output_bytes: usize,
) -> i64 {
    // SAFETY: the SDK's generated code made these copies, and only an empty one is null.
    let input = match input_bytes {
        0 => &[],
        _ => unsafe { slice::from_raw_parts(input, input_bytes) },
    };
    let output = match output_bytes {
        0 => &mut [],
        _ => unsafe { slice::from_raw_parts_mut(output, output_bytes) },
    };
    match Ocall::from_number(number) {
        Some(ocall) => System.ocall(ocall, argument, input, output),
        None => -i64::from(libc::ENOSYS),
    }
}

fn path_in(variable: &str) -> Result<CString> {
    let path = env::var_os(variable).and_then(|path| CString::new(path.into_vec()).ok());
    path.ok_or_else(|| format!("{variable} is not set").into())
}

/// # Safety
/// `F` is the type of the function.
unsafe fn function<F>(library: Handle, name: &CStr) -> Result<F> {
    // SAFETY: the caller's promise.
    unsafe {
        let address = found(libc::dlsym(library, name.as_ptr()))?;
        Ok(std::mem::transmute_copy(&address))
    }
}

/// What `dlopen` or `dlsym` has just returned, or their reason.
fn found(address: Handle) -> Result<Handle> {
    if !address.is_null() {
        return Ok(address);
    }
    // SAFETY: after a failure, `dlerror` gives a terminated string.
    let reason = unsafe { CStr::from_ptr(libc::dlerror()) }.to_string_lossy();
    Err(format!("cannot load the SDK's bridge: {reason}").into())
}
