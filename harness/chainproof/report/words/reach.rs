//! The matrix of `reach` in few words: clients that get the same answer are named together.

use std::collections::BTreeMap;

use chainproof_observe::reach::{Column, PublicRoute, Reach, State};
use chainproof_text::some_of;
use itertools::Itertools;

/// More clients than this are counted, and not named.
const NAMED_CLIENTS: usize = 4;

/// The clients that get the same from one port, for the same resources.
pub struct Audience {
    pub state: State,
    pub clients: String,
    pub because: String,
}

/// Each client, or `namespace/*` for a namespace whose clients are all among them. `members` are in order.
pub fn client_names(reach: &Reach, members: &[usize]) -> Vec<String> {
    if members.len() == reach.clients.len() {
        return vec!["*".to_owned()];
    }
    let namespace = |client: usize| reach.clients.get(client).map(|pod| &pod.namespace);
    let mut names = Vec::new();
    for run in members.chunk_by(|&a, &b| a + 1 == b && namespace(a) == namespace(b)) {
        let own = &reach.clients[run[0]].namespace;
        let beside = [run[0].checked_sub(1), Some(run[0] + run.len())];
        if run.len() > 1 && beside.into_iter().flatten().all(|other| namespace(other) != Some(own)) {
            names.push(format!("{own}/*"));
        } else {
            names.extend(run.iter().map(|&client| reach.clients[client].id.clone()));
        }
    }
    names
}

/// From the most open.
pub fn audiences(reach: &Reach, column: &Column) -> Vec<Audience> {
    let mut sets = BTreeMap::<_, Vec<usize>>::new();
    for client in 0..reach.clients.len() {
        let access = column.access(client);
        // Where no resource is to blame, only the words tell causes apart.
        let words = access.words.as_deref().filter(|_| access.because.is_empty());
        sets.entry((access.state, &access.because, words)).or_default().push(client);
    }
    let count = sets.len();
    let mut audiences = Vec::new();
    for ((state, because, words), members) in sets {
        let names = client_names(reach, &members);
        let is_rest = audiences.len() + 1 == count && names.len() > NAMED_CLIENTS;
        audiences.push(Audience {
            state,
            clients: if is_rest { format!("the other {}", members.len()) } else { some_of(&names, NAMED_CLIENTS) },
            because: words.map_or_else(|| because.iter().join(", "), str::to_owned),
        });
    }
    audiences
}

/// What a request with no credentials comes to.
pub fn anonymous_outcome(route: &PublicRoute) -> String {
    let unjudged = route.stand_ins.join(", ");
    match (&route.served_by[..], &route.why) {
        _ if route.needs_credentials && !route.because.is_empty() => route.because.iter().join(", "),
        ([], Some(why)) => why.clone(),
        (servers, _) if unjudged.is_empty() => format!("reaches {}", servers.join(", ")),
        (servers, _) => format!("reaches {}, with a stand-in for {unjudged}", servers.join(", ")),
    }
}

pub fn credentials_word(route: &PublicRoute) -> &'static str {
    match (route.needs_credentials, route.stand_ins.is_empty()) {
        (true, _) => "needed",
        (false, true) => "none",
        (false, false) => "unknown",
    }
}
