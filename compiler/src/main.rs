//! The `admitc` command.

/// Evaluation makes many small, short-lived values on several threads, which the system's allocator
/// is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    admitc::run()
}
