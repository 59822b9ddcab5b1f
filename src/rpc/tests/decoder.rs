use super::*;
use crate::rpc::{Decoder, Event, Header, Memory, inbox::CHUNK_BYTES};

const MAX_REQUEST_BYTES: usize = 4 << 20;

/// Feeds the decoder as a connection does, and describes its events.
fn feed(decoder: &mut Decoder, mut bytes: &[u8], memory: Memory) -> Vec<String> {
    let mut events = Vec::new();
    while !bytes.is_empty() && !decoder.is_closed() {
        let space = decoder.space();
        let len = bytes.len().min(space.capacity() - space.len());
        space.put_slice(bytes.split_off(..len).unwrap());
        events.extend(std::iter::from_fn(|| decoder.next(memory)).map(describe));
        events.extend(decoder.is_closed().then(|| "closed".into()));
    }
    events
}

fn describe(event: Event) -> String {
    match event {
        Event::Request(request) => {
            let call = request.call;
            format!("{} {} {}+{}", request.call_id, call.method, call.parameter.len(), call.cells.len())
        }
        Event::Refusal(call_id, exception) => format!("{} {}", call_id as i32, short(&exception.class)),
    }
}

/// Expects the same events wherever the bytes are cut.
#[track_caller]
fn check(header: &pb::ConnectionHeader, bytes: &[u8], expected: &[&str]) {
    for cut in 0..=bytes.len() {
        let mut decoder = after(header);
        let events = [&bytes[..cut], &bytes[cut..]].map(|part| feed(&mut decoder, part, Memory::Available));
        assert_eq!(events.concat(), expected, "cut at {cut}");
    }
}

fn after(header: &pb::ConnectionHeader) -> Decoder {
    Decoder::new(Header::parse(&header.encode_to_vec(), ([127, 0, 0, 1], 1).into()).unwrap(), MAX_REQUEST_BYTES)
}

fn connected() -> Decoder {
    after(&header())
}

#[test]
fn pings_may_come_between_requests() {
    let bytes = [request(0, "Get", b"abc", b""), vec![0xFF; 4], request(300, "Multi", b"", b"cells")];
    check(&header(), &bytes.concat(), &["0 Get 3+0", "300 Multi 0+5"]);
}

#[test]
fn a_version_may_come_as_text_alone() {
    for (text, version) in [("1.2.6-cdh5", Some((1, 2))), ("2", Some((2, 0))), ("gohbase", None)] {
        let version_info = Some(pb::VersionInfo { version: text.into(), ..Default::default() });
        assert_eq!(after(&pb::ConnectionHeader { version_info, ..header() }).peer().version, version);
    }
}

#[test]
fn a_malformed_request_fails_alone_if_its_id_can_be_read() {
    let cut_short = |bytes: Vec<u8>| frame(&bytes[4..bytes.len() - 1]);
    let bytes = [
        cut_short(request(1, "Get", b"", b"")),
        cut_short(request(2, "Multi", b"abc", b"cells")),
        request(3, &"x".repeat(257), b"", b""),
        frame(b"\x02\x08\x04"),
        request(5, "Get", b"", b""),
        frame(b"\x05\x08"),
    ];
    let refused = [1, 2, 3, 4].map(|call_id| format!("{call_id} DoNotRetryIOException"));
    let mut expected = refused.each_ref().map(String::as_str).to_vec();
    expected.extend(["5 Get 0+0", "-1 ipc.FatalConnectionException", "closed"]);
    check(&header(), &bytes.concat(), &expected);

    let no_codec = pb::ConnectionHeader { cell_block_codec_class: None, ..header() };
    check(&no_codec, &request(1, "Multi", b"", b"cells"), &["1 DoNotRetryIOException"]);
}

#[test]
fn a_parameter_with_no_cells_after_it_ends_with_its_frame() {
    let bytes = request(1, "Get", b"abc", b"");
    check(&header(), &frame(&bytes[4..bytes.len() - 1]), &["1 Get 2+0"]);
}

#[test]
fn an_oversized_request_is_refused_from_its_header() {
    let start = &request(9, "Multi", b"", &vec![0; MAX_REQUEST_BYTES])[..40];
    check(&header(), start, &["9 exceptions.RequestTooBigException", "closed"]);
    let old_client = pb::ConnectionHeader { version_info: None, ..header() };
    check(&old_client, start, &["9 DoNotRetryIOException", "closed"]);

    let endless_header = [b"\x7F\xFF\xFF\xFF\xFF\xFF\xFF\x7F", &[0; CHUNK_BYTES][..]].concat();
    assert_eq!(
        feed(&mut connected(), &endless_header, Memory::Available),
        ["-1 exceptions.RequestTooBigException", "closed"]
    );
}

#[test]
fn a_buffer_grows_with_the_bytes_and_ends_with_its_frame() {
    let (mut decoder, mut sent) = (connected(), 0);
    let bytes = [request(1, "Multi", b"", &vec![7; 3 << 20]), request(2, "Get", b"", b"")].concat();
    let mut events = Vec::new();
    for part in bytes.chunks(10_000) {
        events.extend(feed(&mut decoder, part, Memory::Available));
        sent += part.len();
        assert!(decoder.large_bytes() <= 4 * sent, "{} held after {sent}", decoder.large_bytes());
    }
    assert_eq!(events, ["1 Multi 0+3145728", "2 Get 0+0"]);
    assert_eq!(decoder.space().capacity(), CHUNK_BYTES);
}

#[test]
fn frames_near_the_size_of_a_chunk_arrive_whole() {
    let mut decoder = connected();
    for len in (CHUNK_BYTES - 40..CHUNK_BYTES + 10).chain(4 * CHUNK_BYTES - 40..4 * CHUNK_BYTES + 10) {
        let bytes = [request(1, "Get", b"", b""), request(2, "Multi", b"", &vec![0; len])].concat();
        assert_eq!(feed(&mut decoder, &bytes, Memory::Available), ["1 Get 0+0".into(), format!("2 Multi 0+{len}")]);
    }
}

#[test]
fn without_memory_a_large_request_is_skipped_and_small_ones_go_on() {
    let mut decoder = connected();
    let bytes = [request(1, "Multi", b"", &vec![0xFF; 1 << 20]), request(2, "Get", b"abc", b"")].concat();
    assert_eq!(feed(&mut decoder, &bytes, Memory::Spent), ["1 CallQueueTooBigException", "2 Get 3+0"]);

    assert!(feed(&mut decoder, &bytes[..100_000], Memory::Available).is_empty());
    assert_eq!(feed(&mut decoder, &bytes[100_000..], Memory::Spent), ["1 CallQueueTooBigException", "2 Get 3+0"]);
    assert_eq!(decoder.large_bytes(), 0);
}
