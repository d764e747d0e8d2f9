//! `recommend`: a line of JSON in, a line of JSON out.

use std::io::{self, BufRead, Read};

use super::terminal::{log_line, print_result};
use crate::error::{Error, ErrorKind, Result};
use crate::recommend::{Reply, Server};

const MAX_LINE_LENGTH: u64 = 16 << 20;

pub fn answer_lines(server: &Server) -> Result<()> {
    let (mut input, mut line) = (io::stdin().lock(), Vec::new());
    let failed =
        |cause| Error::new(ErrorKind::Machine, format!("cannot read standard input: {cause}"));
    loop {
        line.clear();
        let length = input.by_ref().take(MAX_LINE_LENGTH).read_until(b'\n', &mut line);
        let request = match length.map_err(failed)? {
            0 => return Ok(()),
            length if length as u64 == MAX_LINE_LENGTH && !line.ends_with(b"\n") => {
                input.skip_until(b'\n').map_err(failed)?;
                Err(Error::input(format!("the line is longer than {MAX_LINE_LENGTH} bytes")))
            }
            _ => Ok(&line[..]),
        };
        let Reply { json, warnings, .. } = server.reply(request, true);
        warnings.iter().for_each(|warning| log_line(&format!("warning: {warning}")));
        if !print_result(format!("{json}\n").as_bytes())? {
            return Ok(());
        }
    }
}
