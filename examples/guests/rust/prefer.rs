//! A policy in Rust, with no crate: it prefers the kind of lane that its
//! parameter `kind` names, backs off after failures, and numbers its plans
//! across swaps. docs/abi.md gives the layouts.
//!
//!     rustc --edition 2024 --target wasm32-unknown-unknown --crate-type cdylib -O -C strip=symbols -o prefer.wasm prefer.rs

use std::cell::RefCell;

const NAME: &[u8] = b"prefer-kind";

const DESCRIBE: u32 = 0;
const SELECT: u32 = 1;
const RETRY: u32 = 2;
const START: u32 = 4;
const SAVE: u32 = 5;

#[derive(Default)]
struct Policy {
    kind: Vec<u8>,
    plans: u64,
}

impl Policy {
    fn start(&mut self, mut input: Reader) -> Result<(), &'static str> {
        self.kind = b"tcp".into();
        for mut param in input.records() {
            match (param.string(), param.string()) {
                (b"kind", kind @ (b"shm" | b"tcp")) => self.kind = kind.into(),
                _ => return Err("the one parameter is kind, which is shm or tcp"),
            }
        }
        let (previous, state) = (input.string(), input.string());
        if previous == NAME {
            self.plans = state.try_into().map_or(0, u64::from_le_bytes);
        }
        Ok(())
    }

    fn select(&mut self, mut input: Reader) -> Vec<u8> {
        input.take(8); // Endpoint
        let lanes = input.records().into_iter().map(|mut lane| {
            lane.take(6 * 8 + 1); // EagerHint to Encrypted
            (lane.string(), lane.string())
        });
        let (name, _) = lanes.min_by_key(|(_, kind)| *kind != self.kind).unwrap();
        self.plans += 1;
        [sized(name), sized(format!("plan {}", self.plans).as_bytes())].concat()
    }
}

fn retry(mut input: Reader) -> Vec<u8> {
    input.take(2 * 8); // Elapsed and Remaining
    let after: i64 = 1_000_000 << input.u32().min(10);
    [&after.to_le_bytes()[..], &[1]].concat() // Action 1 is retry.
}

/// Reads the fields of one record. Those past its end are zero or empty.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, size: usize) -> &'a [u8] {
        let field;
        (field, self.0) = self.0.split_at(size.min(self.0.len()));
        field
    }

    fn u32(&mut self) -> u32 {
        self.take(4).try_into().map_or(0, u32::from_le_bytes)
    }

    fn string(&mut self) -> &'a [u8] {
        let size = self.u32();
        self.take(size as usize)
    }

    fn record(&mut self) -> Reader<'a> {
        Reader(self.string())
    }

    fn records(&mut self) -> Vec<Reader<'a>> {
        (0..self.u32()).map(|_| self.record()).collect()
    }
}

/// Encodes a string or a record: each is a size and then its bytes.
fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_le_bytes(), bytes].concat()
}

#[derive(Default)]
struct Guest {
    policy: Policy,
    input: Vec<u8>,
    answer: Vec<u8>,
}

thread_local!(static GUEST: RefCell<Guest> = RefCell::default());

#[unsafe(no_mangle)]
extern "C" fn wasmlane_abi_version() -> u32 {
    1
}

#[unsafe(no_mangle)]
extern "C" fn wasmlane_buffer(size: usize) -> *mut u8 {
    GUEST.with_borrow_mut(|guest| {
        guest.input.resize(size, 0);
        guest.input.as_mut_ptr()
    })
}

#[unsafe(no_mangle)]
extern "C" fn wasmlane_call(hook: u32, size: usize) -> *const u8 {
    GUEST.with_borrow_mut(|Guest { policy, input, answer }| {
        let input = Reader(&input[..size]).record();
        let hooks: u32 = 1 << SELECT | 1 << RETRY | 1 << START | 1 << SAVE;
        *answer = sized(&match hook {
            DESCRIBE => [hooks.to_le_bytes().to_vec(), sized(NAME)].concat(),
            SELECT => policy.select(input),
            RETRY => retry(input),
            START => match policy.start(input) {
                Ok(()) => vec![],
                Err(reason) => [vec![1], sized(reason.as_bytes())].concat(),
            },
            SAVE => sized(&policy.plans.to_le_bytes()),
            _ => unreachable!("the host asks only the hooks in the manifest"),
        });
        answer.as_ptr()
    })
}
