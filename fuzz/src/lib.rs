//! Shapes the fuzzer's noise into input that is nearly right, so that it gets past preambles and class names.

use std::sync::LazyLock;

use bytes::{BufMut, BytesMut};
use libfuzzer_sys::arbitrary::{Result, Unstructured};
use prost::{
    Message,
    encoding::{WireType, encode_key, encode_varint},
};
use prost_types::{
    DescriptorProto, FieldDescriptorProto, FileDescriptorSet,
    field_descriptor_proto::{Label, Type},
};

/// Past this depth a message is empty.
const MAX_DEPTH: usize = 12;
const SPARK_COLUMNS: [&str; 3] = ["x", "y", "z"];

pub static SCHEMA: LazyLock<FileDescriptorSet> =
    LazyLock::new(|| FileDescriptorSet::decode(hbase_protos::DESCRIPTORS).unwrap());

/// Moves up to `max_len` bytes into a decoder's buffer, as one read from a socket would.
pub fn read(bytes: &mut &[u8], space: &mut BytesMut, max_len: usize) {
    let len = bytes.len().min(max_len).min(space.capacity() - space.len());
    assert!(len > 0, "no room to read into");
    space.put_slice(bytes.split_off(..len).unwrap());
}

/// `| len: i32 | body |`
pub fn frame(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_be_bytes(), body].concat()
}

/// Mostly a few bytes from a small alphabet, so that keys often meet.
pub fn key(noise: &mut Unstructured) -> Result<Vec<u8>> {
    match noise.int_in_range(0..=5)? {
        5 => Ok(noise.arbitrary::<&[u8]>()?.to_vec()),
        len => (0..len).map(|_| noise.choose(b"\x00\x01ab\xFF").copied()).collect(),
    }
}

/// An encoded message of the named type. Now and then a part is missing, or is plain noise.
pub fn message(noise: &mut Unstructured, name: &str, depth: usize) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    if depth > MAX_DEPTH {
        return Ok(out);
    } else if rarely(noise)? {
        return Ok(noise.arbitrary::<&[u8]>()?.to_vec());
    }
    match name.trim_start_matches(".hbase.pb.") {
        // These two wrap a Java class's name around the message of that name.
        wrapper @ ("Filter" | "Comparator") => {
            let classes = top_level().map(DescriptorProto::name).filter(|class| class.ends_with(wrapper));
            let class = noise
                .choose_iter(classes.filter(|&class| class != wrapper).chain(["FilterList"; 3]).collect::<Vec<_>>())?;
            let path = match class {
                "SQLPredicatePushDownFilter" => "spark.SparkSQLPushDownFilter".into(),
                _ => format!("filter.{class}"),
            };
            put_delimited(1, format!("org.apache.hadoop.hbase.{path}").as_bytes(), &mut out);
            put_delimited(2, &message(noise, class, depth + 1)?, &mut out);
        }
        name => {
            for field in &find(name).field {
                let count = match field.label() {
                    Label::Required => u8::from(!rarely(noise)?),
                    Label::Optional => 1 - noise.int_in_range(0..=1)?,
                    Label::Repeated => noise.int_in_range(0..=4)?,
                };
                (0..count).try_for_each(|_| put_field(noise, field, depth, &mut out))?;
            }
        }
    }
    Ok(out)
}

fn put_field(noise: &mut Unstructured, field: &FieldDescriptorProto, depth: usize, out: &mut Vec<u8>) -> Result<()> {
    let number = field.number() as u32;
    match (field.r#type(), field.name()) {
        (Type::Message, _) => put_delimited(number, &message(noise, field.type_name(), depth + 1)?, out),
        (Type::Bytes, "value_from_query_array") => {
            put_delimited(number, &[vec![noise.int_in_range(0..=10)?], key(noise)?].concat(), out);
        }
        (Type::Bytes, _) => put_delimited(number, &key(noise)?, out),
        (Type::String, "charset") => {
            put_delimited(number, noise.choose(&["UTF-8", "ISO-8859-1", "US-ASCII", "UTF-16"])?.as_bytes(), out);
        }
        (Type::String, "engine") => put_delimited(number, noise.choose(&["JAVA", "JONI"])?.as_bytes(), out),
        (Type::String, "column_name") => put_delimited(number, noise.choose(&SPARK_COLUMNS)?.as_bytes(), out),
        (Type::String, "dynamic_logic_expression") => put_delimited(number, spark_clause(noise, 0)?.as_bytes(), out),
        (Type::String, _) => put_delimited(number, noise.arbitrary::<&str>()?.as_bytes(), out),
        (Type::Float, _) => prost::encoding::float::encode(number, &noise.arbitrary()?, out),
        (Type::Double, _) => prost::encoding::double::encode(number, &noise.arbitrary()?, out),
        _ => {
            encode_key(number, WireType::Varint, out);
            let value = noise.int_in_range(0..=7)?;
            encode_varint(if value == 7 { noise.arbitrary()? } else { value }, out);
        }
    }
    Ok(())
}

/// The expression of hbase-spark's filter.
fn spark_clause(noise: &mut Unstructured, depth: usize) -> Result<String> {
    if rarely(noise)? {
        return noise.arbitrary();
    }
    let name = noise.choose(&SPARK_COLUMNS)?;
    Ok(
        match *noise.choose(&[
            "isNull",
            "isNotNull",
            "Pass",
            "==",
            "!=",
            "startsWith",
            "<",
            "<=",
            ">",
            ">=",
            "AND",
            "OR",
        ])? {
            gate @ ("AND" | "OR") if depth < MAX_DEPTH => {
                format!("( {} {gate} {} )", spark_clause(noise, depth + 1)?, spark_clause(noise, depth + 1)?)
            }
            test @ ("isNull" | "isNotNull") => format!("{name} {test}"),
            op => format!("{name} {op} {}", noise.int_in_range(0..=2)?),
        },
    )
}

fn put_delimited(number: u32, bytes: &[u8], out: &mut Vec<u8>) {
    prost::encoding::bytes::encode(number, &bytes.to_vec(), out);
}

/// False once the noise has run out.
fn rarely(noise: &mut Unstructured) -> Result<bool> {
    Ok(noise.arbitrary::<u8>()? > 250)
}

fn top_level() -> impl Iterator<Item = &'static DescriptorProto> {
    SCHEMA.file.iter().flat_map(|file| &file.message_type)
}

fn find(name: &str) -> &'static DescriptorProto {
    let mut parts = name.split('.');
    let outermost = parts.next().and_then(|part| top_level().find(|message| message.name() == part));
    parts.fold(outermost.unwrap(), |outer, part| outer.nested_type.iter().find(|inner| inner.name() == part).unwrap())
}
