//! Rust with a module and a generic function.
mod tally {
    #[inline(never)]
    pub fn count<T: Into<u64>>(rounds: T) -> u64 {
        let mut total = 0u64;
        for round in 0..rounds.into() {
            total = unsafe { std::ptr::read_volatile(&total) }.wrapping_mul(31) ^ round;
        }
        total
    }
}

fn main() {
    println!("{}", tally::count(100_000_000u32 + std::env::args().count() as u32));
}
