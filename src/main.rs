// The system's allocator hands large blocks back at once, and faulting them in again is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    matchrank::command_line()
}
