//! Running one script, in a Lua 5.1 of its own with bounded steps, time and memory.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::LazyLock;
use std::time::Duration;

use cpu_time::ThreadTime;
use fahao_core::{Error, Result, error};
use mlua::{ChunkMode, Function, HookTriggers, Lua, LuaOptions, StdLib, Table, Value, Variadic, VmState};

use super::reply::{MAX_SAFE_INTEGER, Reply, worded};

/// Compiled once, since that takes longer than most scripts.
static SANDBOX: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let lua = Lua::new();
    let compiled = lua.load(include_str!("sandbox.lua")).set_name("@sandbox").into_function();
    compiled.expect("the sandbox compiles").dump(false)
});
const MOST_BYTES: usize = 1 << 20;
/// Compiling is not counted, and can take the square of this.
const MOST_TEXT_BYTES: usize = 8192;
const STEPS_A_CHECK: u32 = 100;
/// What a command counts as.
const STEPS_A_COMMAND: f64 = 20.0;
/// The most that a script returns, where each value counts for some bytes, and how deep its tables may be.
pub const MOST_REPLY_BYTES: usize = 128 * 1024;
const VALUE_BYTES: usize = size_of::<Reply>();
const MOST_DEPTH: usize = 16;

/// How long a script may run. The processor's time counts because one step can copy a long text.
#[derive(Clone, Copy, PartialEq)]
pub struct Bound {
    pub steps: f64,
    pub time: Duration,
}

impl Bound {
    /// Enough for counting, and too little to hold anybody up.
    pub const QUICK: Self = Self { steps: 10_000.0, time: Duration::from_millis(2) };
    pub const FULL: Self = Self { steps: 1_000_000.0, time: Duration::from_millis(200) };
}

/// Why a script was stopped, and all that it did is taken back.
pub enum Stop {
    TooLong,
    Refused(Error),
}

pub struct Script<'a> {
    pub text: &'a [u8],
    pub keys: &'a [Vec<u8>],
    pub arguments: &'a [Vec<u8>],
}

/// What is left of a bound. Once it is below 0, it stays so.
struct Meter {
    steps: Cell<f64>,
    began: ThreadTime,
    time: Duration,
}

impl Meter {
    fn spend(&self, steps: f64) -> mlua::Result<()> {
        let is_late = steps >= STEPS_A_CHECK.into() && self.began.elapsed() > self.time;
        self.steps.set(if is_late || steps.is_nan() { -1.0 } else { self.steps.get() - steps.max(0.0) });
        if self.is_spent() { Err(mlua::Error::runtime("the script has run too long")) } else { Ok(()) }
    }

    fn is_spent(&self) -> bool {
        self.steps.get() < 0.0
    }
}

fn refusal(error: &mlua::Error) -> Error {
    match error {
        mlua::Error::MemoryError(_) => {
            error!(BadRequest, "a script has at most 1 MiB of memory; make it do less")
        }
        error => error!(BadRequest, "{}", error.to_string().lines().next().unwrap_or_default()),
    }
}

fn new_lua() -> mlua::Result<Lua> {
    let lua = Lua::new_with(StdLib::STRING | StdLib::TABLE | StdLib::MATH, LuaOptions::new())?;
    lua.set_memory_limit(MOST_BYTES).map(|_| lua)
}

fn compile(lua: &Lua, text: &[u8]) -> mlua::Result<Function> {
    lua.load(text).set_name("@user_script").set_mode(ChunkMode::Text).into_function()
}

/// Refuses a script that does not compile.
pub fn check(text: &[u8]) -> Result<()> {
    if text.len() > MOST_TEXT_BYTES {
        return Err(error!(
            BadRequest,
            "a script has at most {MOST_TEXT_BYTES} bytes, and this has {}",
            text.len()
        ));
    }
    new_lua().and_then(|lua| compile(&lua, text).map(drop)).map_err(|error| refusal(&error))
}

impl Script<'_> {
    /// Runs it, with `command` to answer what it sends. One that fails by itself has a reply, and keeps what it did.
    pub fn run(
        &self,
        bound: Bound,
        command: impl FnMut(&[&[u8]]) -> Reply,
    ) -> std::result::Result<Reply, Stop> {
        let lua = new_lua().map_err(|error| Stop::Refused(refusal(&error)))?;
        let meter = Rc::new(Meter { steps: bound.steps.into(), began: ThreadTime::now(), time: bound.time });
        match self.run_in(&lua, &meter, command) {
            _ if meter.is_spent() => Err(Stop::TooLong),
            outcome => outcome.map_err(|error| Stop::Refused(refusal(&error))),
        }
    }

    fn run_in(
        &self,
        lua: &Lua,
        meter: &Rc<Meter>,
        mut command: impl FnMut(&[&[u8]]) -> Reply,
    ) -> mlua::Result<Reply> {
        lua.scope(|scope| {
            let ask = scope.create_function_mut(|lua, values: Variadic<Value>| {
                meter.spend(STEPS_A_COMMAND + values.len() as f64)?;
                let words: Option<Vec<_>> = values.iter().map(word).collect();
                let reply = match words.filter(|words| !words.is_empty()) {
                    Some(words) => command(&Vec::from_iter(words.iter().map(Vec::as_slice))),
                    None => error!(BadRequest, "a command is one or more strings and numbers").into(),
                };
                to_lua(lua, &reply)
            })?;
            let spend = scope.create_function(|_, steps: f64| meter.spend(steps))?;
            let (globals, protected): (Table, Function) =
                lua.load(&SANDBOX[..]).set_mode(ChunkMode::Binary).call((ask, spend))?;
            for (name, words) in [("KEYS", self.keys), ("ARGV", self.arguments)] {
                let words =
                    words.iter().map(|word| lua.create_string(word)).collect::<mlua::Result<Vec<_>>>()?;
                globals.raw_set(name, words)?;
            }
            let script = compile(lua, self.text)?;
            script.set_environment(globals)?;
            let counted = meter.clone();
            lua.set_hook(HookTriggers::new().every_nth_instruction(STEPS_A_CHECK), move |_, _| {
                counted.spend(STEPS_A_CHECK.into()).map(|()| VmState::Continue)
            })?;
            match protected.call(script)? {
                (true, value) | (false, value @ Value::Table(_)) => {
                    from_lua(&value, MOST_DEPTH, &mut { MOST_REPLY_BYTES })
                }
                (false, Value::String(text)) if text == "not enough memory" => {
                    Err(mlua::Error::MemoryError(String::new()))
                }
                (false, Value::Error(error)) => Err(*error),
                (false, value) => {
                    Ok(Reply::Failure(format!("ERR {:.200}", value.to_string().unwrap_or_default())))
                }
            }
        })
    }
}

/// An argument of a command.
fn word(value: &Value) -> Option<Vec<u8>> {
    match value {
        // Nothing that is longer fits a key or a number.
        Value::String(text) => Some(text.as_bytes().iter().copied().take(1024).collect()),
        Value::Integer(number) => Some(number.to_string().into()),
        Value::Number(number) => Some(number.to_string().into()),
        _ => None,
    }
}

fn to_lua(lua: &Lua, reply: &Reply) -> mlua::Result<Value> {
    let marked = |mark: &str, text: &str| lua.create_table_from([(mark, text)]).map(Value::Table);
    match reply {
        Reply::Nil => Ok(Value::Boolean(false)),
        Reply::Integer(number) => Ok(Value::Number(*number as f64)),
        Reply::Id(id @ ..=MAX_SAFE_INTEGER) => Ok(Value::Number(*id as f64)),
        // A number of Lua's would round it, and so repeat it.
        Reply::Id(number) | Reply::Digits(number) => lua.create_string(number.to_string()).map(Value::String),
        Reply::Bulk(bytes) => lua.create_string(bytes).map(Value::String),
        Reply::Status(text) => marked("ok", text),
        Reply::Refusal(error) => marked("err", &worded(error)),
        Reply::Failure(text) => marked("err", text),
        Reply::Array(replies) => {
            let values = replies.iter().map(|reply| to_lua(lua, reply)).collect::<mlua::Result<Vec<_>>>()?;
            lua.create_sequence_from(values).map(Value::Table)
        }
    }
}

/// What Redis makes of a script's `value`, within `depth` and the bytes that are `left`.
fn from_lua(value: &Value, depth: usize, left: &mut usize) -> mlua::Result<Reply> {
    let mut take = |bytes: usize| {
        let too_large =
            || mlua::Error::runtime("a script returns at most 128 KiB, in tables 16 deep; return less");
        *left = left.checked_sub(bytes).filter(|_| depth > 0).ok_or_else(too_large)?;
        mlua::Result::Ok(())
    };
    take(VALUE_BYTES)?;
    Ok(match value {
        Value::Boolean(true) => Reply::Integer(1),
        Value::Integer(number) => Reply::Integer(*number),
        Value::Number(number) => Reply::Integer(*number as i64),
        Value::String(text) => take(text.as_bytes().len()).map(|()| Reply::Bulk(text.as_bytes().to_vec()))?,
        Value::Table(table) => match (table.raw_get("err")?, table.raw_get("ok")?) {
            (Value::String(text), _) => {
                take(text.as_bytes().len()).map(|()| Reply::Failure(text.to_string_lossy()))?
            }
            (_, Value::String(text)) => {
                take(text.as_bytes().len()).map(|()| Reply::Status(text.to_string_lossy()))?
            }
            _ => {
                let items = table.sequence_values().map(|item| from_lua(&item?, depth - 1, left));
                Reply::Array(items.collect::<mlua::Result<_>>()?)
            }
        },
        _ => Reply::Nil,
    })
}
