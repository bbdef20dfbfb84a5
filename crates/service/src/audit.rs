//! The audit log: one line of JSON for each decision, joined with its request's outcome.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

/// A request with more decisions has them written as it goes, before its status is known.
const DECISIONS_HELD_MAX: usize = 1000;

/// Takes whole lines, and must not wait.
pub type Sink = Arc<dyn Fn(&[u8]) + Send + Sync>;

/// One request's decisions. They are written when the last of its work ends.
pub(crate) struct Trail {
    sink: Sink,
    state: Mutex<State>,
}

struct State {
    /// What all its lines have in common.
    request: Value,
    decisions: Vec<Value>,
    /// How many were written before those.
    written: usize,
}

/// One decision, to add its outcome to.
#[derive(Clone, Debug)]
pub struct Line(Arc<Trail>, usize);

impl Trail {
    pub fn new(sink: Sink, request: Value) -> Arc<Self> {
        Arc::new(Self { sink, state: Mutex::new(State { request, decisions: Vec::new(), written: 0 }) })
    }

    pub fn add(self: &Arc<Self>, decision: Value) -> Line {
        let mut state = self.state.lock();
        if state.decisions.len() == DECISIONS_HELD_MAX {
            state.write(&self.sink);
        }
        state.decisions.push(decision);
        Line(Arc::clone(self), state.written + state.decisions.len() - 1)
    }

    pub fn add_to_last(&self, name: &str, value: Value) {
        if let Some(last) = self.state.lock().decisions.last_mut() {
            last[name] = value;
        }
    }

    pub fn conclude(&self, status: u16) {
        self.state.lock().request["status"] = status.into();
    }
}

impl fmt::Debug for Trail {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Trail")
    }
}

impl Drop for Trail {
    fn drop(&mut self) {
        self.state.get_mut().write(&self.sink);
    }
}

impl State {
    fn write(&mut self, sink: &Sink) {
        let is =
            |decision: &Value, start| decision["action"].as_str().is_some_and(|name| name.starts_with(start));
        // Only a copy both reads an object and writes one.
        let source =
            self.decisions.iter().find(|it| is(it, "s3:GetObject") && it["object"].is_string()).map(|read| {
                Value::from_iter(
                    ["account", "container", "object", "version"].map(|name| (name, read[name].clone())),
                )
            });
        self.written += self.decisions.len();
        let mut lines = Vec::new();
        for mut decision in self.decisions.drain(..) {
            if let Some(source) = source.as_ref().filter(|_| decision["action"] == "s3:PutObject") {
                decision["source"] = source.clone();
            }
            let fields = [&self.request, &decision].into_iter().filter_map(Value::as_object).flatten();
            let line =
                Value::from_iter(fields.filter(|(_, it)| !it.is_null()).map(|(name, it)| (name, it.clone())));
            lines.extend(line.to_string().bytes().chain([b'\n']));
        }
        if !lines.is_empty() {
            sink(&lines);
        }
    }
}

impl Line {
    pub fn add(&self, name: &str, value: Value) {
        let mut state = self.0.state.lock();
        if let Some(decision) =
            self.1.checked_sub(state.written).and_then(|index| state.decisions.get_mut(index))
        {
            decision[name] = value;
        }
    }
}
