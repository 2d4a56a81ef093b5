//! What the end-to-end tests share.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use fahao_testkit::{Http, Launch, wait_until};

pub fn launch() -> Launch {
    Launch::new(env!("CARGO_BIN_EXE_fahao"))
}

#[track_caller]
pub fn assert_distinct(mut ids: Vec<u64>) {
    assert!(!ids.is_empty());
    ids.sort_unstable();
    assert_eq!(ids.windows(2).find(|pair| pair[0] == pair[1]), None, "an ID repeated");
}

#[track_caller]
pub fn assert_has(text: &str, expected: &str) {
    assert!(text.contains(expected), "no {expected:?} in:\n{text}");
}

/// Draws until the answer is `code`, and returns the IDs that came before that.
pub fn draw_until(node: &Http, name: &str, count: u64, code: &str) -> Vec<u64> {
    let mut ids = Vec::new();
    wait_until(code, || match node.try_ids(name, count) {
        Err(found) if found == code => Ok(()),
        other => Err(other.map(|more| ids.extend(more))),
    });
    ids
}

/// Calls `work` with each of `items` on a thread of its own.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.iter().map(|item| scope.spawn(|| work(item))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Calls `draw` with each of `callers` again and again, from before `action` until after it.
pub fn under_load<T: Sync, R: Send>(
    callers: &[T],
    draw: impl Fn(&T) -> Vec<R> + Sync,
    action: impl FnOnce(),
) -> Vec<R> {
    struct Done<'a>(&'a AtomicBool);
    impl Drop for Done<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let done = AtomicBool::new(false);
    let keep_drawing = |caller: &T| {
        let mut drawn = Vec::new();
        while !done.load(Relaxed) {
            drawn.extend(draw(caller));
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        drawn.extend(draw(caller));
        drawn
    };
    let before = in_parallel(callers, &draw);
    std::thread::scope(|scope| {
        let load = scope.spawn(|| in_parallel(callers, keep_drawing));
        {
            let _even_on_panic = Done(&done);
            action();
        }
        before.into_iter().chain(load.join().unwrap()).flatten().collect()
    })
}

#[allow(dead_code, reason = "only the tests of releases need it")]
#[track_caller]
pub fn assert_no_error(log: &str) {
    assert!(!log.contains("ERROR"), "{log}");
}
