//! How much memory a request message will take once decoded, judged without decoding it.
//!
//! Two bytes on the wire can be an empty `Action`, which prost turns into some 500. The limit on a request's length
//! alone would thus let one request ask for a hundred gigabytes. Only repeated fields expand: the rest are inline in
//! their parent, or no larger than on the wire.

use std::{collections::HashMap, sync::LazyLock};

use hbase_protos as pb;
use prost::{
    Message,
    encoding::{DecodeContext, WireType, decode_key, skip_field},
};
use prost_types::{
    DescriptorProto, FieldDescriptorProto, FileDescriptorSet,
    field_descriptor_proto::{Label, Type},
};

use super::Service;

/// A `Vec` starts with room for this many.
const MIN_CAPACITY: usize = 4;
/// Above what any of our messages can expand by. Assumed of malformed bytes, in which prost may get further than we do.
const WORST_RATIO: usize = 1024;

static SCHEMA: LazyLock<Schema> = LazyLock::new(Schema::load);

/// An estimate, within a factor of two or so. 0 for a method that no service has.
pub fn decoded_bytes(service: Service, method: &str, parameter: &[u8]) -> usize {
    let request = SCHEMA.requests.get(&format!("{service:?}Service.{method}"));
    request.map_or(0, |&message| SCHEMA.weigh(message, parameter))
}

struct Schema {
    /// The fields of each message.
    messages: Vec<Vec<Field>>,
    /// Each `Service.Method`'s index in `messages`.
    requests: HashMap<String, usize>,
}

struct Field {
    number: u32,
    /// 0 unless it is repeated.
    element_bytes: usize,
    content: Content,
}

enum Content {
    Number,
    Bytes,
    Message(usize),
}

impl Schema {
    fn load() -> Self {
        let files = FileDescriptorSet::decode(pb::DESCRIPTORS).expect("the build wrote these descriptors").file;
        let mut named = Vec::new();
        files.iter().for_each(|file| collect(&format!(".{}", file.package()), &file.message_type, &mut named));
        let index = |name: &str| named.iter().position(|(other, _)| other == name).expect("the build resolved it");
        let field = |message: &str, field: &FieldDescriptorProto| Field {
            number: field.number() as u32,
            element_bytes: if field.label() == Label::Repeated { inline_bytes(field, &named) } else { 0 },
            content: match (field.r#type(), message, field.name()) {
                // The one endpoint whose request is decoded.
                (_, ".hbase.pb.CoprocessorServiceCall", "request") => {
                    Content::Message(index(".hbase.pb.MutateRowsRequest"))
                }
                (Type::Message, ..) => Content::Message(index(field.type_name())),
                (Type::Bytes | Type::String, ..) => Content::Bytes,
                _ => Content::Number,
            },
        };
        let methods = files.iter().flat_map(|file| &file.service).flat_map(|service| {
            service.method.iter().map(|method| (format!("{}.{}", service.name(), method.name()), method.input_type()))
        });
        Self {
            messages: named
                .iter()
                .map(|(name, message)| message.field.iter().map(|f| field(name, f)).collect())
                .collect(),
            requests: methods.map(|(method, request)| (method, index(request))).collect(),
        }
    }

    /// The recursion is as deep as the schema, in which no message contains itself.
    fn weigh(&self, message: usize, bytes: &[u8]) -> usize {
        self.weigh_fields(&self.messages[message], bytes).unwrap_or(bytes.len() * WORST_RATIO)
    }

    fn weigh_fields(&self, fields: &[Field], mut bytes: &[u8]) -> Option<usize> {
        let (mut total, mut previous) = (0, 0);
        while !bytes.is_empty() {
            let (number, wire_type) = decode_key(&mut bytes).ok()?;
            let body = if wire_type == WireType::LengthDelimited {
                let len = prost::decode_length_delimiter(&mut bytes).ok()?;
                bytes.split_off(..len)?
            } else {
                skip_field(wire_type, number, &mut bytes, DecodeContext::default()).ok()?;
                &[]
            };
            let Some(field) = fields.iter().find(|field| field.number == number) else { continue };
            total += field.element_bytes * if number == previous { 1 } else { MIN_CAPACITY };
            total += match field.content {
                Content::Number => field.element_bytes * body.len(), // Packed.
                Content::Bytes => 0,
                Content::Message(message) => self.weigh(message, body),
            };
            previous = number;
        }
        Some(total)
    }
}

type Named<'a> = (String, &'a DescriptorProto);

fn collect<'a>(scope: &str, messages: &'a [DescriptorProto], named: &mut Vec<Named<'a>>) {
    for message in messages {
        let name = format!("{scope}.{}", message.name());
        collect(&name, &message.nested_type, named);
        named.push((name, message));
    }
}

/// The size of one value of the field, as prost lays it out.
fn inline_bytes(field: &FieldDescriptorProto, named: &[Named<'_>]) -> usize {
    let member_bytes = |member: &FieldDescriptorProto| match member.label() {
        Label::Repeated => size_of::<Vec<u8>>(),
        _ => inline_bytes(member, named),
    };
    match named.iter().find(|(name, _)| name == field.type_name()) {
        Some((_, message)) => message.field.iter().map(member_bytes).sum(),
        None if matches!(field.r#type(), Type::Bytes | Type::String) => size_of::<bytes::Bytes>(),
        None => size_of::<u64>(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn weigh(parameter: Vec<u8>) -> usize {
        decoded_bytes(Service::Client, "Multi", &parameter)
    }

    fn multi(action: pb::Action, count: usize) -> Vec<u8> {
        let region_action = vec![pb::RegionAction { action: vec![action; count], ..Default::default() }];
        pb::MultiRequest { region_action, ..Default::default() }.encode_to_vec()
    }

    #[test]
    fn empty_actions_weigh_about_what_prost_allocates() {
        let actual = 1000 * size_of::<pb::Action>();
        let estimate = weigh(multi(pb::Action::default(), 1000));
        assert!((actual / 2..actual * 2).contains(&estimate), "{estimate} against {actual}");
    }

    #[test]
    fn a_value_that_looks_like_a_message_weighs_nothing() {
        let get = |row: Vec<u8>| pb::Action {
            get: Some(pb::Get { row: row.into(), ..Default::default() }),
            ..Default::default()
        };
        let lookalike = multi(pb::Action::default(), 1000);
        assert_eq!(weigh(multi(get(lookalike), 1)), weigh(multi(get(vec![]), 1)));
    }

    #[test]
    fn the_densest_request_stays_under_the_ratio_assumed_of_malformed_ones() {
        let dense = b"\x0A\x02\x1A\x00".repeat(100);
        assert!((100 * MIN_CAPACITY * size_of::<pb::Action>()..400 * WORST_RATIO).contains(&weigh(dense)));
        assert_eq!(weigh(b"\x0A\x7F".to_vec()), 2 * WORST_RATIO);
    }
}
