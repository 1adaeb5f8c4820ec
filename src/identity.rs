//! Everything that is derived from the deployment's secret, and random names.
//!
//! Each use has a key of its own, so no output reveals another. The context strings are part of the data format.

use std::net::IpAddr;

use aes_siv::KeyInit;
use aes_siv::siv::Aes128Siv;
use secrecy::{ExposeSecret, SecretString};

use crate::domain::network::subscriber;
use crate::domain::visit::{EventId, Fingerprint, SealedId, Visitor};

type Key = [u8; 32];

const NO_HEADERS: [&[u8]; 0] = [];

pub struct Identity {
    named: Key,
    anonymous: Key,
    event: Key,
    seal: Key,
    admin_token: Key,
    check: Key,
}

impl Identity {
    pub fn new(secret: &SecretString) -> Self {
        let derive = |context: &str| blake3::derive_key(context, secret.expose_secret().as_bytes());
        Self {
            named: derive("uvcount 1 visitor by ID"),
            anonymous: derive("uvcount 1 visitor by address"),
            event: derive("uvcount 1 event ID"),
            seal: derive("uvcount 1 sealed ID"),
            admin_token: derive("uvcount 1 admin token"),
            check: derive("uvcount 1 secret check"),
        }
    }

    pub fn visitor(&self, id: &str) -> Visitor {
        visitor(blake3::keyed_hash(&self.named, id.as_bytes()))
    }

    pub fn anonymous_visitor(&self, address: IpAddr, user_agent: &[u8]) -> Visitor {
        let mut hasher = blake3::Hasher::new_keyed(&self.anonymous);
        visitor(hasher.update(&subscriber(address).to_be_bytes()).update(user_agent).finalize())
    }

    pub fn event_id(&self, visitor: Visitor, id: &str) -> EventId {
        let mut hasher = blake3::Hasher::new_keyed(&self.event);
        EventId(word(&hasher.update(&visitor.fingerprint.0.to_be_bytes()).update(id.as_bytes()).finalize(), 0))
    }

    /// AES-SIV, which needs no nonce. That equal IDs are sealed alike tells no more than their fingerprints do.
    pub fn seal(&self, id: &str) -> SealedId {
        SealedId(self.cipher().encrypt(NO_HEADERS, id.as_bytes()).expect("there are not too many headers").into())
    }

    /// `None` for bytes that were not sealed under this secret.
    pub fn unseal(&self, id: &SealedId) -> Option<String> {
        String::from_utf8(self.cipher().decrypt(NO_HEADERS, &id.0).ok()?).ok()
    }

    fn cipher(&self) -> Aes128Siv {
        Aes128Siv::new(&self.seal.into())
    }

    pub fn admin_token(&self) -> SecretString {
        token(self.admin_token)
    }

    /// Stored in Redis, to tell at start whether its data was written under this secret.
    pub fn secret_check(&self) -> String {
        hex(self.check, 32)
    }
}

fn word(hash: &blake3::Hash, index: usize) -> u64 {
    u64::from_be_bytes(hash.as_bytes().as_chunks().0[index])
}

fn visitor(hash: blake3::Hash) -> Visitor {
    Visitor { fingerprint: Fingerprint(word(&hash, 0)), shard_bits: word(&hash, 1) as u32 }
}

fn hex(bytes: Key, digits: usize) -> String {
    blake3::Hash::from_bytes(bytes).to_hex()[..digits].to_owned()
}

fn token(bytes: Key) -> SecretString {
    format!("uvc_{}", hex(bytes, 40)).into()
}

fn random_bytes() -> Key {
    let mut bytes = Key::default();
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

pub fn random_number() -> u64 {
    word(&blake3::Hash::from_bytes(random_bytes()), 0)
}

/// A name that no other process will choose.
pub fn random_name() -> String {
    hex(random_bytes(), 16)
}

pub fn random_secret() -> SecretString {
    hex(random_bytes(), 64).into()
}

pub fn random_token() -> SecretString {
    token(random_bytes())
}

/// What is stored and compared in place of a token. Comparing digests leaks nothing through timing.
pub fn token_digest(token: &str) -> String {
    blake3::hash(token.as_bytes()).to_hex().to_string()
}
