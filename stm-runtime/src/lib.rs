//! A software transactional memory for C and C++ programs, used through `include/stm.h` and `include/tm.h`.
//! `stripes`, `gate`, `read_set`, `transaction` and `order` are the protocol; they reach the machine only through
//! `platform`, which `tests/loom.rs` replaces with a model. The other modules add policy and the C interface.

#![allow(unsafe_code)]

mod contention;
mod deferred;
mod ffi;
mod gate;
mod heap;
mod map;
mod misuse;
mod order;
mod owners;
mod platform;
mod read_set;
mod rehearsal;
mod sandbox;
mod site;
mod statistics;
mod stripes;
mod switches;
mod thread;
mod transaction;
mod turn;
