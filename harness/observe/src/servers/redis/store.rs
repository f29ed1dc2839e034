//! The Redis of one scenario: what it starts with, and a connection for each login.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use chainproof_envoy::{Breakdown, RedisServer};
use chainproof_source::{Location, Text};
use serde::Deserialize;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::{Mutex, OnceCell};

use super::resp;
use crate::error::{Error, Result};
use crate::{EnvoyPool, UserCode};

/// The Redis that plugins call. One server stands for every Redis service, and starts empty.
#[derive(Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RedisSeed {
    /// Strings to start with.
    pub keys: BTreeMap<String, Text>,
    /// Commands to run after that, each as a list of words.
    pub commands: Vec<Vec<Text>>,
    /// The database of `keys`, `commands` and `expect.redis`.
    pub database: u32,
    /// The user whom `password` is for. Default: Redis's own.
    pub username: Option<Text>,
    /// What plugins must log in with. Default: any login will do.
    pub password: Option<Text>,
    /// Every call of a plugin fails with a network error.
    pub down: bool,
}

/// What a plugin gave `proxy_redis_init`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Login {
    pub cluster: String,
    pub database: Option<String>,
    pub username: Vec<u8>,
    pub password: Vec<u8>,
}

struct Connection(BufReader<UnixStream>);

pub struct Redis {
    server: RedisServer,
    is_down: bool,
    /// For each reply. It is half of a request's, so the plugin can still answer after a network error.
    deadline: Duration,
    /// By login. The harness's own has none, and is opened before any password is set.
    connections: Mutex<HashMap<Option<Login>, Connection>>,
}

/// The Redis of a run, once a config has needed one. Clones have the same.
#[derive(Clone, Default)]
pub struct SharedRedis(Arc<OnceCell<Arc<Redis>>>);

impl SharedRedis {
    pub fn get(&self) -> Option<&Redis> {
        self.0.get().map(Arc::as_ref)
    }

    /// Only the first seed counts.
    pub(crate) async fn open(&self, pool: &EnvoyPool, seed: Option<&(RedisSeed, Location)>) -> Result<&Arc<Redis>> {
        self.0.get_or_try_init(async || Redis::new(pool, seed).await.map(Arc::new)).await
    }
}

impl Connection {
    async fn send(&mut self, command: &[u8]) -> io::Result<Vec<u8>> {
        self.0.write_all(command).await?;
        resp::read_reply(&mut self.0).await
    }
}

impl Login {
    /// Higress's Envoy ignores the replies to these.
    fn commands(&self) -> Vec<Vec<u8>> {
        let auth = match (&self.username[..], &self.password[..]) {
            ([], []) => None,
            ([], password) => Some(resp::command(&[b"AUTH", password])),
            (username, password) => Some(resp::command(&[b"AUTH", username, password])),
        };
        auth.into_iter().chain(self.database.iter().map(|database| resp::command(&["SELECT", database]))).collect()
    }
}

impl RedisSeed {
    fn all_commands(&self) -> Vec<Vec<String>> {
        let words = |words: &[&str]| Vec::from_iter(words.iter().map(|&word| word.to_owned()));
        let mut commands = vec![words(&["SELECT", &self.database.to_string()])];
        commands.extend(self.keys.iter().map(|(key, value)| words(&["SET", key, &value.0])));
        commands.extend(self.commands.iter().map(|command| command.iter().map(|word| word.0.clone()).collect()));
        let password = self.password.as_ref().map(|password| &password.0);
        if let Some(username) = &self.username {
            let rule = password.map_or("nopass".to_owned(), |password| format!(">{password}"));
            commands.push(words(&["ACL", "SETUSER", "default", "off"]));
            commands.push(words(&["ACL", "SETUSER", &username.0, "on", "resetpass", &rule, "~*", "&*", "+@all"]));
        } else if let Some(password) = password {
            commands.push(words(&["CONFIG", "SET", "requirepass", password]));
        }
        commands
    }
}

impl Redis {
    /// Without a seed, no server is started until a plugin calls.
    async fn new(pool: &EnvoyPool, seed: Option<&(RedisSeed, Location)>) -> Result<Self> {
        let redis = Self {
            server: RedisServer::new(&pool.run_dir, pool.settings.user_code != UserCode::Unconfined)?,
            is_down: seed.is_some_and(|(seed, _)| seed.down),
            deadline: pool.settings.deadline / 2,
            connections: Mutex::default(),
        };
        let Some((seed, at)) = seed.filter(|_| !redis.is_down) else { return Ok(redis) };
        for command in seed.all_commands() {
            let Some(name) = command.first() else { return Err(Error::invalid(at.clone(), "a command is empty")) };
            if let Err(message) = redis.ask(&command).await? {
                return Err(Error::invalid(at.clone(), format!("Redis refuses {name}: {message}")));
            }
        }
        Ok(redis)
    }

    /// The string at a key of the seed's database. The inner error is Redis's own, as for a key of another type.
    pub async fn get(&self, key: &str) -> Result<Result<Option<String>, String>, Breakdown> {
        self.ask(&["GET", key]).await
    }

    /// Why there is no server, if one was needed.
    pub(crate) fn breakdown(&self) -> Option<&Breakdown> {
        self.server.breakdown()
    }

    /// `None` for a network error.
    pub(super) async fn relay(&self, login: Login, command: &[u8]) -> Option<Vec<u8>> {
        if self.is_down { None } else { self.send(Some(login), command).await.ok() }
    }

    async fn ask(&self, words: &[impl AsRef<[u8]>]) -> Result<Result<Option<String>, String>, Breakdown> {
        Ok(resp::string_in(&self.send(None, &resp::command(words)).await?))
    }

    /// A connection that fails is not used again.
    async fn send(&self, login: Option<Login>, command: &[u8]) -> Result<Vec<u8>, Breakdown> {
        let failed = || Breakdown::system("get a reply from Redis");
        let mut connections = self.connections.lock().await;
        let exchange = async {
            let mut connection = match connections.remove(&login) {
                Some(open) => open,
                None => {
                    let mut connection = Connection(BufReader::new(self.server.connect().await?));
                    for command in login.iter().flat_map(Login::commands) {
                        connection.send(&command).await.map_err(failed())?;
                    }
                    connection
                }
            };
            let reply = connection.send(command).await.map_err(failed())?;
            connections.insert(login, connection);
            Ok(reply)
        };
        tokio::time::timeout(self.deadline, exchange).await.map_err(|late| failed()(io::Error::from(late)))?
    }
}
