//! DIGEST-MD5's protection of frames (RFC 2831, 2.3 and 2.4). Each direction has its own keys and count.
//!
//! ```text
//! integrity = | bytes | MAC: 10 |                 | 1: u16 | count: u32 |
//! privacy   = | 3DES-CBC(bytes | padding | MAC) | | 1: u16 | count: u32 |     one chain runs through all frames
//! ```

use cbc::cipher::{Array, BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use des::TdesEde2;
use hmac::{Hmac, KeyInit, Mac};
use md5::Md5;

use super::md5;
use crate::{
    error::Result,
    security::{Layer, sasl::altered},
};

const MAC_BYTES: usize = 10;
const TRAILER_BYTES: usize = 6;
const BLOCK_BYTES: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Client,
    Server,
}

pub struct Signer {
    sending: Direction<cbc::Encryptor<TdesEde2>>,
    receiving: Direction<cbc::Decryptor<TdesEde2>>,
}

struct Direction<C> {
    mac: Hmac<Md5>,
    cipher: Option<C>,
    count: u32,
}

impl Signer {
    pub fn new(key: &[u8; 16], side: Side, encrypts: bool) -> Self {
        let (up, down) = ("client-to-server", "server-to-client");
        let (out, back) = if side == Side::Client { (up, down) } else { (down, up) };
        Self { sending: Direction::new(key, out, encrypts), receiving: Direction::new(key, back, encrypts) }
    }
}

impl<C: KeyIvInit> Direction<C> {
    fn new(key: &[u8; 16], way: &str, encrypts: bool) -> Self {
        let signing = md5(&[key, format!("Digest session key to {way} signing key magic constant").as_bytes()]);
        let sealing = md5(&[key, format!("Digest H(A1) to {way} sealing key magic constant").as_bytes()]);
        // DES reads seven bits from each byte of its key.
        let bits = u128::from_be_bytes(sealing);
        let des_keys: [u8; 16] = std::array::from_fn(|index| (bits >> (120 - 7 * index)) as u8 & 0xFE);
        let cipher = encrypts.then(|| C::new_from_slices(&des_keys, &sealing[8..]).expect("the sizes of 3DES"));
        Self { mac: Hmac::new_from_slice(&signing).expect("HMAC takes any key"), cipher, count: 0 }
    }

    /// The MAC and the trailer of the next frame.
    fn next(&mut self, plain: &[u8]) -> Result<(Hmac<Md5>, [u8; TRAILER_BYTES])> {
        let count @ [a, b, c, d] = self.count.to_be_bytes();
        self.count = self.count.checked_add(1).ok_or_else(altered)?;
        Ok((self.mac.clone().chain_update(count).chain_update(plain), [0, 1, a, b, c, d]))
    }
}

impl Layer for Signer {
    fn seal(&mut self, plain: &[u8]) -> Result<Vec<u8>> {
        let (mac, trailer) = self.sending.next(plain)?;
        let padding = self.sending.cipher.as_ref().map_or(0, |_| BLOCK_BYTES - (plain.len() + MAC_BYTES) % BLOCK_BYTES);
        let mac = mac.finalize().into_bytes();
        let mut sealed = [plain, &[padding as u8; BLOCK_BYTES][..padding], &mac[..MAC_BYTES], &trailer].concat();
        if let Some(cipher) = &mut self.sending.cipher {
            // The trailer is less than a block, and so is left.
            cipher.encrypt_blocks(Array::slice_as_chunks_mut(&mut sealed).0);
        }
        Ok(sealed)
    }

    fn open(&mut self, sealed: &[u8]) -> Result<Vec<u8>> {
        let (body, trailer) = sealed.split_last_chunk::<TRAILER_BYTES>().ok_or_else(altered)?;
        let mut plain = body.to_vec();
        if let Some(cipher) = &mut self.receiving.cipher {
            cipher.decrypt_blocks(Array::slice_as_chunks_mut(&mut plain).0);
        }
        let mac = plain.split_off(plain.len().checked_sub(MAC_BYTES).ok_or_else(altered)?);
        if self.receiving.cipher.is_some() {
            // Padding is judged only through the MAC, so that its faults cannot be told from others.
            plain.truncate(plain.len().saturating_sub(plain.last().copied().unwrap_or(0).into()));
        }
        let (expected_mac, expected_trailer) = self.receiving.next(&plain)?;
        let is_whole = expected_mac.verify_truncated_left(&mac).is_ok() && *trailer == expected_trailer;
        if is_whole { Ok(plain) } else { Err(altered()) }
    }
}
