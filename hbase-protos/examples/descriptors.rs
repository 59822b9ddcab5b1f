//! Writes our messages as an encoded `FileDescriptorSet`, which `compat-tests` compares with the stock jars.

use std::io::{self, Write};

fn main() -> io::Result<()> {
    let mut stdout = io::stdout();
    stdout.write_all(hbase_protos::DESCRIPTORS)?;
    stdout.flush()
}
