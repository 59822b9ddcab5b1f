//! A connection's header and requests, through to decoded request messages. How they are cut into reads must make no difference.

#![no_main]

use grampus::rpc::{Call, Decoder, Event, Header, Memory, decoded_bytes};
use grampus_fuzz::{SCHEMA, frame, message, read};
use hbase_protos as pb;
use libfuzzer_sys::{
    arbitrary::{Result, Unstructured},
    fuzz_target,
};
use prost::Message;

const MAX_REQUEST_BYTES: usize = 300_000;

fuzz_target!(|data: &[u8]| {
    let mut noise = Unstructured::new(data);
    let read_len = noise.int_in_range(1..=9000).unwrap();
    if let Ok((header, bytes)) = connection(&mut noise) {
        let (read_len, decode) = (read_len.max(bytes.len() / 200), |len, memory| decode(&header, &bytes, len, memory));
        assert_eq!(decode(read_len, Memory::Available), decode(usize::MAX, Memory::Available));
        decode(read_len, Memory::Spent);
    }
});

fn connection(noise: &mut Unstructured) -> Result<(Vec<u8>, Vec<u8>)> {
    let service = noise.choose_iter(SCHEMA.file.iter().flat_map(|file| &file.service).collect::<Vec<_>>())?;
    let header = pb::ConnectionHeader {
        service_name: service.name.clone(),
        cell_block_codec_class: Some((*noise.choose(&["org.apache.hadoop.hbase.codec.KeyValueCodec", ""])?).into()),
        version_info: pb::VersionInfo::decode(&*message(noise, "VersionInfo", 0)?).ok(),
        ..Default::default()
    };
    let mut bytes = Vec::new();
    while !noise.is_empty() && bytes.len() < 2 * MAX_REQUEST_BYTES {
        let part = match noise.int_in_range(0..=7)? {
            0 => noise.arbitrary::<&[u8]>()?.to_vec(),
            1 => frame(noise.arbitrary()?),
            shape => {
                let method = noise.choose(&service.method)?;
                let cells_len = noise.int_in_range(0..=if shape == 2 { MAX_REQUEST_BYTES + 1000 } else { 20 })?;
                let header = pb::RequestHeader {
                    call_id: Some(noise.arbitrary()?),
                    method_name: method.name.clone(),
                    request_param: Some(true),
                    cell_block_meta: Some(pb::CellBlockMeta { length: Some(cells_len as u32) }),
                    ..Default::default()
                };
                let parameter = message(noise, method.input_type(), 0)?;
                let mut body = header.encode_length_delimited_to_vec();
                prost::encode_length_delimiter(parameter.len(), &mut body).unwrap();
                frame(&[body, parameter, vec![0; cells_len]].concat())
            }
        };
        bytes.extend(part);
    }
    Ok((header.encode_to_vec(), bytes))
}

/// Describes each event.
fn decode(header: &[u8], mut bytes: &[u8], read_len: usize, memory: Memory) -> Vec<String> {
    let Ok(header) = Header::parse(header, ([127, 0, 0, 1], 1).into()) else { return Vec::new() };
    let mut decoder = Decoder::new(header, MAX_REQUEST_BYTES);
    let mut events = Vec::new();
    while !bytes.is_empty() && !decoder.is_closed() {
        read(&mut bytes, decoder.space(), read_len);
        events.extend(std::iter::from_fn(|| decoder.next(memory)).map(|event| match event {
            Event::Request(request) => describe(&request.call),
            // Whether an oversized request's id is found may depend on how much of it has arrived.
            Event::Refusal(_, exception) => exception.stack_trace(),
        }));
    }
    events
}

fn describe(call: &Call) -> String {
    let weight = decoded_bytes(call.peer.service, &call.method, &call.parameter);
    let decodes = match call.method.as_str() {
        "Get" => call.decode::<pb::GetRequest>().is_ok(),
        "Mutate" => call.decode::<pb::MutateRequest>().is_ok(),
        "Scan" => call.decode::<pb::ScanRequest>().is_ok(),
        "Multi" => call.decode::<pb::MultiRequest>().is_ok(),
        "ExecService" => call.decode::<pb::CoprocessorServiceRequest>().is_ok(),
        "CreateTable" => call.decode::<pb::CreateTableRequest>().is_ok(),
        "CreateNamespace" => call.decode::<pb::CreateNamespaceRequest>().is_ok(),
        _ => false,
    };
    format!("{} {}+{} {weight} {decodes}", call.method, call.parameter.len(), call.cells.len())
}
