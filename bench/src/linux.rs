//! The system calls that the standard library lacks.

use std::{
    io, mem,
    os::fd::{AsRawFd, FromRawFd, OwnedFd},
    ptr,
    time::{Duration, Instant},
};

use tokio::io::{Interest, unix::AsyncFd};

/// Tokio's timers tick in milliseconds, which is longer than the latencies to be measured.
pub struct Timer {
    fd: AsyncFd<OwnedFd>,
    armed_for: Option<Instant>,
}

impl Timer {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the call takes no pointer, and nothing else owns the descriptor that it returns.
        let fd =
            unsafe { OwnedFd::from_raw_fd(check(libc::timerfd_create(libc::CLOCK_MONOTONIC, libc::TFD_CLOEXEC))?) };
        // SAFETY: an `OwnedFd` keeps its descriptor open for as long as it lives.
        let fd = unsafe { AsyncFd::register_with_interest(fd, Interest::READABLE) }?;
        Ok(Self { fd, armed_for: None })
    }

    /// It may be cancelled, and costs no system call when asked for the same deadline again.
    pub async fn sleep_until(&mut self, deadline: Instant) -> io::Result<()> {
        while let Some(left) = deadline.checked_duration_since(Instant::now()).filter(|left| !left.is_zero()) {
            if self.armed_for != Some(deadline) {
                let time = libc::itimerspec { it_interval: timespec(Duration::ZERO), it_value: timespec(left) };
                // SAFETY: `time` outlives the call, and the old value may be null.
                check(unsafe { libc::timerfd_settime(self.fd.as_raw_fd(), 0, &time, ptr::null_mut()) })?;
                self.armed_for = Some(deadline);
            }
            // Each expiry is an edge, so the count of expiries need not be read.
            self.fd.readable().await?.clear_ready();
        }
        Ok(())
    }
}

/// What this thread has used, in user and kernel mode.
pub fn thread_cpu() -> io::Result<Duration> {
    let mut time = timespec(Duration::ZERO);
    // SAFETY: `time` outlives the call.
    check(unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) })?;
    Ok(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

pub fn pin_thread(core: usize) -> io::Result<()> {
    if core >= libc::CPU_SETSIZE as usize {
        return Err(io::Error::other(format!("there is no core {core}")));
    }
    // SAFETY: a set of zeros is an empty one, `core` is within it, and its size is passed with it.
    unsafe {
        let mut set = mem::zeroed();
        libc::CPU_SET(core, &mut set);
        check(libc::sched_setaffinity(0, size_of_val(&set), &set)).map(drop)
    }
}

fn timespec(time: Duration) -> libc::timespec {
    libc::timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos().into() }
}

fn check(status: libc::c_int) -> io::Result<libc::c_int> {
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(status) }
}
