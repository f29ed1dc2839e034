//! One direction of a stream: when Go gets its headers, body and trailers, and when they pass on (H31).
//!
//! It knows nothing of Envoy or of Go, so `cargo test` runs its tests with the harness's.

/// Go reads the numbers of the three states in which it has the turn.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum State {
    #[default]
    AwaitsHeaders = 0,
    InHeaders = 1,
    AwaitsData = 2,
    AwaitsAllData = 3,
    InData = 4,
    InTrailers = 6,
    Done = 7,
}

/// What a filter returns from a hook, or continues with later.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    /// Also `LocalReply`. Either way Go keeps the turn.
    Running,
    Continue,
    StopAndBuffer,
    StopAndBufferWatermark,
    StopNoBuffer,
}

impl From<u64> for Status {
    fn from(number: u64) -> Self {
        match number {
            2 => Self::Continue,
            3 => Self::StopAndBuffer,
            4 => Self::StopAndBufferWatermark,
            5 => Self::StopNoBuffer,
            _ => Self::Running,
        }
    }
}

/// What Go is to be called with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Turn {
    Headers { is_end: bool },
    Data { is_end: bool, buffer: u64, length: u64 },
    Trailers,
}

#[derive(Default)]
pub struct Flow {
    pub state: State,
    has_ended: bool,
    pub has_trailers: bool,
    /// Whether Go has been given the end of the stream.
    has_shown_end: bool,
    /// What has come since Go last got data.
    waiting: Option<Vec<u8>>,
    /// The buffers that Go has got and not yet let pass, each with its handle.
    shown: Vec<(u64, Vec<u8>)>,
    last_handle: u64,
    /// The data that Go has let pass. It is there and empty if only the headers or the trailers have passed.
    passed: Option<Vec<u8>>,
}

impl Flow {
    pub fn is_in_go(&self) -> bool {
        matches!(self.state, State::InHeaders | State::InData | State::InTrailers)
    }

    /// Whether all of it has come.
    pub fn is_complete(&self) -> bool {
        self.has_ended || self.has_trailers
    }

    pub fn on_headers(&mut self, is_end: bool) -> Turn {
        *self = Self { state: State::InHeaders, has_ended: is_end, has_shown_end: is_end, ..Self::default() };
        Turn::Headers { is_end }
    }

    /// Gives whether a body that Go wants whole has just outgrown `limit`. Zero is no limit.
    pub fn on_data(&mut self, bytes: &[u8], is_end: bool, limit: usize) -> bool {
        self.has_ended = is_end;
        if matches!(self.state, State::AwaitsHeaders | State::Done) {
            return false;
        }
        let before = self.waiting.as_ref().map_or(0, Vec::len);
        self.waiting.get_or_insert_default().extend(bytes);
        // A body that comes in one piece is never buffered.
        let is_buffered = self.state == State::AwaitsAllData && (before > 0 || !is_end);
        is_buffered && limit > 0 && before <= limit && before + bytes.len() > limit
    }

    pub fn on_status(&mut self, status: Status) {
        self.state = match (self.state, status) {
            (State::InHeaders | State::InData | State::InTrailers, Status::Continue) => {
                let shown = self.shown.drain(..).flat_map(|(_, bytes)| bytes);
                self.passed.get_or_insert_default().extend(shown);
                if self.has_shown_end { State::Done } else { State::AwaitsData }
            }
            (State::InHeaders | State::InData, Status::StopAndBuffer) => State::AwaitsAllData,
            (State::InHeaders | State::InData, Status::StopAndBufferWatermark) => State::AwaitsData,
            (State::InData, Status::StopNoBuffer) => {
                self.shown.pop();
                State::AwaitsData
            }
            (state, _) => state,
        };
    }

    /// Gives Go the turn, if there is something that it waits for.
    pub fn next_turn(&mut self) -> Option<Turn> {
        if self.state != State::AwaitsData && !(self.state == State::AwaitsAllData && self.is_complete()) {
            return None;
        }
        if let Some(bytes) = self.waiting.take() {
            self.state = State::InData;
            self.has_shown_end = self.has_ended;
            self.last_handle += 1;
            let turn = Turn::Data { is_end: self.has_ended, buffer: self.last_handle, length: bytes.len() as u64 };
            self.shown.push((self.last_handle, bytes));
            return Some(turn);
        }
        self.has_trailers.then(|| {
            self.state = State::InTrailers;
            self.has_shown_end = true;
            Turn::Trailers
        })
    }

    pub fn buffer(&mut self, handle: u64) -> Option<&mut Vec<u8>> {
        self.shown.iter_mut().find(|(known, _)| *known == handle).map(|(_, bytes)| bytes)
    }

    /// Adds data that goes ahead of the buffer that Go has now.
    pub fn inject(&mut self, bytes: &[u8]) {
        self.passed.get_or_insert_default().extend(bytes);
    }

    /// Adds data behind all that Go has got.
    pub fn append(&mut self, bytes: Vec<u8>) {
        self.last_handle += 1;
        self.shown.push((self.last_handle, bytes));
    }

    /// A module can continue a stream only once for each hook, and that also passes on its end and its trailers. So
    /// nothing is released while Go has the turn, or between the end's coming and Go's letting it pass.
    fn can_release(&self) -> bool {
        let holds_end = self.is_complete() && self.state != State::Done;
        self.passed.is_some() && !self.is_in_go() && !holds_end
    }

    pub fn has_passed_data(&self) -> bool {
        self.passed.as_ref().is_some_and(|bytes| !bytes.is_empty())
    }

    pub fn release(&mut self) -> Option<Vec<u8>> {
        if self.can_release() { self.passed.take() } else { None }
    }

    /// After a local reply, all that has come or still comes is dropped.
    pub fn abandon(&mut self) {
        *self = Self::default();
    }
}

#[cfg(test)]
mod tests {
    use Status::*;

    use super::*;

    /// Plays chunks (`$` ends the stream, `T` is the trailers) and statuses. Gives what Go got, and `>` what passed.
    fn play(events: &[Result<&str, Status>]) -> String {
        let mut flow = Flow::default();
        flow.on_headers(false);
        let mut story = Vec::new();
        for event in events {
            match *event {
                Ok("T") => flow.has_trailers = true,
                Ok(chunk) => assert!(!flow.on_data(chunk.trim_end_matches('$').as_bytes(), chunk.ends_with('$'), 0)),
                Err(status) => flow.on_status(status),
            }
            story.extend(flow.next_turn().map(|turn| match turn {
                Turn::Data { is_end, buffer, .. } => {
                    String::from_utf8_lossy(flow.buffer(buffer).unwrap()).into_owned() + if is_end { "$" } else { "" }
                }
                _ => "T".to_owned(),
            }));
            story.extend(flow.release().map(|bytes| format!(">{}", String::from_utf8_lossy(&bytes))));
        }
        story.join(" ")
    }

    #[test]
    fn h31_each_status_decides_what_go_gets_next_and_what_passes() {
        let cases: [(&[Result<&str, Status>], &str); 9] = [
            (&[Err(Continue), Ok("a"), Err(Continue), Ok("b$"), Err(Continue)], "> a >a b$ >b"),
            (&[Err(StopAndBuffer), Ok("a"), Ok("b$"), Err(Continue)], "ab$ >ab"),
            (&[Err(Continue), Ok("a"), Err(StopAndBuffer), Ok("b"), Ok("c$"), Err(Continue)], "> a bc$ >abc"),
            (&[Err(StopAndBufferWatermark), Ok("a"), Err(StopAndBufferWatermark), Ok("b$"), Err(Continue)], "a b$ >ab"),
            (&[Err(Continue), Ok("a"), Err(StopNoBuffer), Ok("b$"), Err(Continue)], "> a b$ >b"),
            (&[Err(Running), Ok("a"), Ok("b$"), Err(Continue), Err(Running), Err(Continue)], "ab$ >ab"),
            (&[Err(Continue), Ok("a"), Err(Running), Ok("b"), Err(Continue), Err(Continue)], "> a b >ab"),
            (&[Err(StopAndBuffer), Ok("a"), Ok("T"), Err(StopAndBuffer), Err(Continue)], "a T >a"),
            (&[Err(Running), Ok("T"), Err(Continue), Err(Running), Err(Continue)], "T >"),
        ];
        for (events, expected) in cases {
            assert_eq!(play(events), expected, "{events:?}");
        }
    }

    #[test]
    fn h31_only_a_body_that_is_buffered_whole_can_be_too_large() {
        for (status, chunks, expected) in [
            (StopAndBuffer, &["abc", "de"][..], true),
            (StopAndBuffer, &["ab", "cd"], false),
            (StopAndBuffer, &["abcde"], false),
            (Running, &["abc", "de"], false),
        ] {
            let mut flow = Flow::default();
            flow.on_headers(false);
            flow.on_status(status);
            let mut numbered = chunks.iter().zip(1..);
            let is_too_large =
                numbered.any(|(chunk, number)| flow.on_data(chunk.as_bytes(), number == chunks.len(), 4));
            assert_eq!(is_too_large, expected, "{status:?} {chunks:?}");
        }
    }
}
