//! A destructor relocks a mutex.
use std::sync::Mutex;

struct Registry {
    name: &'static str,
    count: Mutex<u32>,
}

static REGISTRY: Registry = Registry { name: "ready", count: Mutex::new(0) };

struct Entry<T>(T);

impl<T> Drop for Entry<T> {
    fn drop(&mut self) {
        *REGISTRY.count.lock().unwrap() -= 1; // @lock
    }
}

fn main() {
    let _held = REGISTRY.count.lock();
    println!("{}", REGISTRY.name);
    (0..1).for_each(|number| drop(Entry(number))); // @drop
}
