fn main() -> std::process::ExitCode {
    matchrank::command_line()
}
