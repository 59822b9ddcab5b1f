//! Compiles `proto/` with protox, so that building needs no `protoc`.

use std::{env, error::Error, fs, path::PathBuf};

use protox::prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=proto");
    let mut files = fs::read_dir("proto")?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.sort();
    let descriptors = protox::compile(&files, ["proto"])?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), descriptors.encode_to_vec())?;
    let services = descriptors.file.iter().flat_map(|file| &file.service);
    let enums = services.map(|it| method_enum(it.name(), it.method.iter().map(|method| method.name())));
    fs::write(out.join("methods.rs"), enums.collect::<String>())?;
    prost_build::Config::new().bytes(["."]).compile_fds(descriptors)?;
    Ok(())
}

fn method_enum<'a>(service: &str, methods: impl Iterator<Item = &'a str>) -> String {
    let (mut variants, mut arms) = (String::new(), String::new());
    for method in methods {
        let variant = method[..1].to_uppercase() + &method[1..];
        variants += &format!("{variant},");
        arms += &format!("{method:?} => Some(Self::{variant}),");
    }
    format!(
        "#[derive(Clone, Copy, Debug, PartialEq, Eq)] pub enum {service} {{ {variants} }}
        impl {service} {{ pub fn named(name: &str) -> Option<Self> {{ match name {{ {arms} _ => None }} }} }}\n"
    )
}
