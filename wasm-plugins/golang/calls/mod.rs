//! What Go calls, from the worker thread or from any other. The harness refuses a library that imports anything else.

#![allow(non_snake_case, reason = "the names are the ABI's")]

mod body;
mod headers;
mod info;
mod process;
mod verdicts;

use std::marker::PhantomData;

use crate::go::{Answer, ProcessState};
use crate::stream::{Direction, Live, Side, Stream};

/// Go's memory, for the length of one call. Only Go makes one, and it passes the length along.
#[repr(transparent)]
#[derive(Clone, Copy)]
struct Lent<'a, T = u8>(*mut T, PhantomData<&'a T>);

impl<'a, T> Lent<'a, T> {
    fn cast<Other>(self) -> Lent<'a, Other> {
        Lent(self.0.cast(), PhantomData)
    }

    fn slice(self, length: i32) -> &'a [T] {
        let Ok(length @ 1..) = usize::try_from(length) else { return &[] };
        // SAFETY: Go lends that many items until the call returns.
        unsafe { std::slice::from_raw_parts(self.0, length) }
    }
}

/// Where Go wants a result. It stays there until the call returns or, after [`Answer::Yield`], until Go is woken.
#[repr(transparent)]
#[derive(Clone, Copy)]
struct Out<T>(*mut T);

// SAFETY: the goroutine that owns the memory waits while the worker thread writes it.
unsafe impl<T> Send for Out<T> {}

impl<T> Out<T> {
    fn set(self, value: T) {
        // SAFETY: Go passes the address of a `T` that it does not touch meanwhile.
        unsafe { self.0.write(value) };
    }
}

impl ProcessState {
    fn stream(&self) -> &Stream {
        // SAFETY: a state is a field of the stream that it points at.
        unsafe { &*self.request.cast() }
    }

    fn direction(&self) -> Direction {
        if self.is_encoding == 0 { Direction::Request } else { Direction::Response }
    }

    /// For a call that Go may make only while it has the turn in this direction.
    fn in_turn<T>(&self, work: impl FnOnce(&mut Side) -> Result<T, Answer>) -> Result<T, Answer> {
        let done = self.stream().with(|live| {
            let side = live.side(self.direction());
            if side.flow.is_in_go() || self.stream().is_logging() { work(side) } else { Err(Answer::NotInGo) }
        });
        done.unwrap_or(Err(Answer::Destroyed))
    }

    fn check_turn(&self) -> Result<(), Answer> {
        self.in_turn(|_| Ok(()))
    }
}

impl Stream {
    /// For a call that Go may make while it has the turn in either direction.
    fn in_turn<T>(&self, work: impl FnOnce(&mut Live) -> Result<T, Answer>) -> Result<T, Answer> {
        let done =
            self.with(|live| if live.is_in_go() || self.is_logging() { work(live) } else { Err(Answer::NotInGo) });
        done.unwrap_or(Err(Answer::Destroyed))
    }

    fn check_turn(&self) -> Result<(), Answer> {
        self.in_turn(|_| Ok(()))
    }
}

/// Lets a call leave early with `?`.
fn answer(call: impl FnOnce() -> Result<Answer, Answer>) -> Answer {
    call().unwrap_or_else(|failure| failure)
}
