//! A static glibc would still load the machine's modules for looking up names, which were built for another glibc and
//! can crash it. The two that it has built in are enough.

use std::ffi::{c_char, c_int};

unsafe extern "C" {
    fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
}

/// Before any thread is started.
pub fn use_only_built_in_modules() {
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files"), (c"group", c"files")] {
        // SAFETY: both are C strings that last for ever, and no lookup is under way.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}
