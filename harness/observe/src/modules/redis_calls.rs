//! Wasm code that carries a module's Redis calls as HTTP calls, which is all that stock Envoy offers (H12).
//!
//! | The module | Here |
//! |---|---|
//! | calls `proxy_redis_init` | an empty call shows whether the service has a cluster. The headers for later calls, which hold the login, go into the shared data |
//! | calls `proxy_redis_call` | the command is the body of a call to the bridge. A table notes the call's token |
//! | gets `proxy_on_redis_call_response` | in place of `proxy_on_http_call_response`, for a token in that table |
//! | reads Redis's buffer | it gets the body of the bridge's response |

use wasm_encoder::{BlockType, Function, HeapType, InstructionSink, MemArg, ValType};

use super::additions::{ANYWHERE, Additions, HostCall, LOG, LogLevel, with_borrowed_memory, words};
use super::stubs::{INTERNAL_FAILURE, cannot};
use crate::instrument::redis::{BRIDGE_CLUSTER, LOGIN_HEADER, LOGIN_SEPARATOR, LOGIN_ZERO};

pub(super) const ON_HTTP_RESPONSE: &str = "proxy_on_http_call_response";
pub(super) const ON_REDIS_RESPONSE: &str = "proxy_on_redis_call_response";

const HTTP_CALL: HostCall = HostCall { name: "proxy_http_call", parameters: 10 };
const GET_SHARED: HostCall = HostCall { name: "proxy_get_shared_data", parameters: 5 };
const SET_SHARED: HostCall = HostCall { name: "proxy_set_shared_data", parameters: 5 };
pub(super) const GET_BUFFER: HostCall = HostCall { name: "proxy_get_buffer_bytes", parameters: 5 };
pub(super) const HOST_CALLS: [HostCall; 5] = [HTTP_CALL, GET_SHARED, SET_SHARED, GET_BUFFER, LOG];

const OK: i32 = 0;
const BAD_ARGUMENT: i32 = 2;
const HTTP_CALL_BUFFER: i32 = 4;
const REDIS_BUFFER: i32 = 9;
/// The bridge has a deadline of its own.
const NO_TIMEOUT: i32 = 0;

/// The login's value is left open.
const HEADERS: [(&str, &str); 4] =
    [(":authority", BRIDGE_CLUSTER), (":method", "POST"), (":path", "/"), (LOGIN_HEADER, "")];
/// In encoded headers, their number and then the lengths of each name and value come before the texts.
const TEXTS_OFFSET: usize = 4 + 8 * HEADERS.len();
const LOGIN_LENGTH_OFFSET: u64 = TEXTS_OFFSET as u64 - 4;
const BRIDGE_NAME_OFFSET: i32 = (TEXTS_OFFSET + HEADERS[0].0.len() + 1) as i32;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum RedisImport {
    Init,
    Call,
    GetBuffer,
}

/// Those of the module's own functions that the added code calls.
pub(super) struct Hooks {
    pub allocate: Option<u32>,
    pub on_http_response: Option<u32>,
    pub on_redis_response: Option<u32>,
}

/// The indexes of what the stubs share.
pub(super) struct RedisCalls {
    /// By a call's token, the function that gets its response. The module's own HTTP calls have none.
    handlers: u32,
    on_reply: u32,
    name_length: u32,
    log_in: u32,
}

impl RedisCalls {
    pub fn add(additions: &mut Additions, hooks: &Hooks) -> Self {
        let handlers = additions.table();
        let handler = additions.signature(5, 0);
        let ignore = additions.function(handler, &function(0, |_| {}));
        let on_reply = additions.function(handler, &on_reply(hooks));
        let dispatch = additions.function(handler, &dispatch(handlers, handler, hooks));
        // Code may only refer to a function that is declared, as an export is.
        additions.export("chainproof_ignore", ignore);
        additions.export("chainproof_on_reply", on_reply);
        additions.export(ON_HTTP_RESPONSE, dispatch);

        let mut add = |parameters, body: &Function| {
            let signature = additions.signature(parameters, 1);
            additions.function(signature, body)
        };
        let name_length = add(2, &name_length());
        let spell = add(4, &spell());
        let body = log_in(additions, hooks, LogInHelpers { handlers, ignore, name_length, spell });
        let signature = additions.signature(6, 1);
        Self { handlers, on_reply, name_length, log_in: additions.function(signature, &body) }
    }

    pub fn body(&self, import: RedisImport, additions: &Additions) -> Function {
        match import {
            // The last parameter is a timeout, which a busy machine could miss.
            RedisImport::Init => function(0, |code| _ = get_all(code, 0..6).call(self.log_in)),
            RedisImport::Call => self.call(additions),
            RedisImport::GetBuffer => function(0, |code| {
                let kind = 0;
                code.i32_const(HTTP_CALL_BUFFER).local_get(kind);
                code.local_get(kind).i32_const(REDIS_BUFFER).i32_eq().select();
                get_all(code, 1..5).call(additions.index_of(GET_BUFFER));
            }),
        }
    }

    fn call(&self, additions: &Additions) -> Function {
        let [service, service_length, command, command_length, token_address] = [0, 1, 2, 3, 4];
        let [status, name_length, headers, headers_length, token] = [5, 6, 7, 8, 9];
        let fetch_headers = |code: &mut InstructionSink| {
            get_all(code, [service, service_length]).call(self.name_length).local_set(name_length);
            with_borrowed_memory(code, 12, |code| {
                get_all(code, [service, name_length]).i32_const(0).i32_const(4).i32_const(8);
                code.call(additions.index_of(GET_SHARED)).local_set(status);
                code.i32_const(0).i32_load(ANYWHERE).local_set(headers);
                code.i32_const(4).i32_load(ANYWHERE).local_set(headers_length);
            });
        };
        function(5, |code| {
            fetch_headers(code);
            // A service needs no `proxy_redis_init`, and then has no login.
            code.local_get(status).if_(BlockType::Empty);
            get_all(code, [service, service_length]).i32_const(0).i32_const(0).i32_const(0).i32_const(0);
            code.call(self.log_in).local_tee(status).if_(BlockType::Empty).local_get(status).return_().end();
            fetch_headers(code);
            code.end();

            code.local_get(headers).i32_const(BRIDGE_NAME_OFFSET).i32_add().i32_const(BRIDGE_CLUSTER.len() as i32);
            get_all(code, [headers, headers_length, command, command_length]).i32_const(0).i32_const(0);
            code.i32_const(NO_TIMEOUT).local_get(token_address).call(additions.index_of(HTTP_CALL));
            // An Envoy that the harness does not start has no bridge.
            code.if_(BlockType::Empty);
            additions.log(code, LogLevel::Error, &cannot("call Redis"));
            code.i32_const(INTERNAL_FAILURE).return_().end();

            code.local_get(token_address).i32_load(ANYWHERE).local_set(token);
            set_handler(code, self.handlers, token, self.on_reply);
            code.i32_const(OK);
        })
    }
}

/// All its parameters and `locals` are `i32`.
fn function(locals: u32, write: impl FnOnce(&mut InstructionSink)) -> Function {
    let mut function = Function::new([(locals, ValType::I32)]);
    write(&mut function.instructions());
    function.instructions().end();
    function
}

fn get_all<'c, 's>(
    code: &'c mut InstructionSink<'s>,
    locals: impl IntoIterator<Item = u32>,
) -> &'c mut InstructionSink<'s> {
    locals.into_iter().fold(code, |code, local| code.local_get(local))
}

/// `token` is a local.
fn set_handler(code: &mut InstructionSink, handlers: u32, token: u32, handler: u32) {
    code.local_get(token).table_size(handlers).i32_ge_u().if_(BlockType::Empty);
    code.ref_null(HeapType::FUNC).local_get(token).i32_const(1).i32_add().table_grow(handlers).drop().end();
    code.local_get(token).ref_func(handler).table_set(handlers);
}

/// Takes the place of the module's `proxy_on_http_call_response`.
fn dispatch(handlers: u32, handler_type: u32, hooks: &Hooks) -> Function {
    let token = 1;
    function(0, |code| {
        code.local_get(token).table_size(handlers).i32_lt_u().if_(BlockType::Empty);
        code.local_get(token).table_get(handlers).ref_is_null().i32_eqz().if_(BlockType::Empty);
        get_all(code, 0..5).local_get(token).call_indirect(handlers, handler_type).return_();
        code.end().end();
        if let Some(own) = hooks.on_http_response {
            get_all(code, 0..5).call(own);
        }
    })
}

/// Redis never gives an empty reply, so that stands for the status 1: a network error.
fn on_reply(hooks: &Hooks) -> Function {
    let [context, token, body_length] = [0, 1, 3];
    function(0, |code| {
        if let Some(own) = hooks.on_redis_response {
            get_all(code, [context, token, body_length]).i32_eqz().local_get(body_length).call(own);
        }
    })
}

/// Gives the length of the cluster's name in a service such as `outbound|6379||redis.dns?db=1`.
fn name_length() -> Function {
    let [service, length, place] = [0, 1, 2];
    function(1, |code| {
        code.block(BlockType::Empty).loop_(BlockType::Empty);
        get_all(code, [place, length]).i32_ge_u().br_if(1);
        get_all(code, [service, place]).i32_add().i32_load8_u(ANYWHERE).i32_const(b'?'.into()).i32_eq().br_if(1);
        add_to(code, place, 1).br(0).end().end();
        code.local_get(place);
    })
}

/// Writes a text with two letters for each byte, so that any password fits in a header. Gives the address behind it.
fn spell() -> Function {
    let [target, text, length, terminator] = [0, 1, 2, 3];
    function(0, |code| {
        code.block(BlockType::Empty).loop_(BlockType::Empty).local_get(length).i32_eqz().br_if(1);
        for shift in [4, 0] {
            get_all(code, [target, text]).i32_load8_u(ANYWHERE).i32_const(shift).i32_shr_u().i32_const(0xf).i32_and();
            code.i32_const(LOGIN_ZERO.into()).i32_add().i32_store8(ANYWHERE);
            add_to(code, target, 1);
        }
        add_to(code, text, 1);
        add_to(code, length, -1).br(0).end().end();
        get_all(code, [target, terminator]).i32_store8(ANYWHERE);
        add_to(code, target, 1).local_get(target);
    })
}

fn add_to<'c, 's>(code: &'c mut InstructionSink<'s>, local: u32, amount: i32) -> &'c mut InstructionSink<'s> {
    code.local_get(local).i32_const(amount).i32_add().local_set(local)
}

/// As proxy-wasm encodes headers, up to where the login's value starts.
fn headers_before_login() -> Vec<u8> {
    let texts = HEADERS.iter().flat_map(|&(name, value)| [name, value]);
    let numbers = [HEADERS.len()].into_iter().chain(texts.clone().map(str::len));
    let mut bytes: Vec<_> = numbers.flat_map(|number| (number as u32).to_le_bytes()).collect();
    bytes.extend(texts.flat_map(|text| text.bytes().chain([0])));
    bytes.pop();
    bytes
}

struct LogInHelpers {
    handlers: u32,
    ignore: u32,
    name_length: u32,
    spell: u32,
}

/// Takes a service, a user and a password. As on Higress, the latest login to a cluster holds for every plugin.
fn log_in(additions: &Additions, hooks: &Hooks, helpers: LogInHelpers) -> Function {
    let [service, user, password] = [[0, 1], [2, 3], [4, 5]];
    let [login_length, headers, end, name_length, status, token] = [6, 7, 8, 9, 10, 11];
    let start = headers_before_login();
    let Some(allocate) = hooks.allocate else { return function(0, |code| _ = code.i32_const(INTERNAL_FAILURE)) };
    function(6, |code| {
        get_all(code, service).call(helpers.name_length).local_set(name_length);
        get_all(code, [service[1], user[1], password[1]]).i32_add().i32_add();
        code.i32_const(2).i32_mul().i32_const(2).i32_add().local_tee(login_length);
        // There is room behind the headers for their terminator, and for a token.
        code.i32_const(start.len() as i32 + 8).i32_add().call(allocate).local_set(headers);
        for (word, offset) in words(&start) {
            code.local_get(headers).i64_const(word).i64_store(MemArg { offset: offset as u64, ..ANYWHERE });
        }
        get_all(code, [headers, login_length]).i32_store(MemArg { offset: LOGIN_LENGTH_OFFSET, ..ANYWHERE });
        code.local_get(headers).i32_const(start.len() as i32).i32_add();
        for (text, terminator) in [(service, LOGIN_SEPARATOR), (user, LOGIN_SEPARATOR), (password, 0)] {
            get_all(code, text).i32_const(terminator.into()).call(helpers.spell);
        }
        code.local_set(end);

        let cluster_and_headers = [service[0], name_length, headers, end, headers];
        get_all(code, cluster_and_headers).i32_sub().i32_const(0).i32_const(0).i32_const(0).i32_const(0);
        code.i32_const(NO_TIMEOUT).local_get(end).call(additions.index_of(HTTP_CALL)).local_tee(status);
        code.i32_const(BAD_ARGUMENT).i32_eq().if_(BlockType::Empty);
        additions.log(code, LogLevel::Warning, "the gateway has no cluster for this plugin's Redis service");
        code.i32_const(BAD_ARGUMENT).return_().end();
        // The call fails at once if the cluster has no endpoint, and then has no token.
        code.local_get(status).i32_eqz().if_(BlockType::Empty).local_get(end).i32_load(ANYWHERE).local_set(token);
        set_handler(code, helpers.handlers, token, helpers.ignore);
        code.end();
        get_all(code, cluster_and_headers).i32_sub().i32_const(0).call(additions.index_of(SET_SHARED));
    })
}
