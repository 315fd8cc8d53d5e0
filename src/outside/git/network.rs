//! Fetching and pushing over HTTP or SSH. Every call blocks.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use git2::{
    AutotagOption, CertificateCheckStatus, Direction, ErrorClass, ErrorCode, FetchOptions,
    PushOptions, RemoteCallbacks, RemoteConnection, Repository,
};

use super::cache::{self, Cache};
use super::deadline::Deadline;
use super::error::printable;
use super::http::{self, Http};
use super::refs::Refs;
use super::settings::RemoteSettings;
use super::ssh::Ssh;
use super::{Error, Pushed, Swap, Tip, setup};
use crate::history::ObjectId;

const MOST_WORDS_BYTES: usize = 64 << 10;

pub enum Link {
    Http(Arc<Http>),
    Ssh(Ssh),
}

/// One connection to a remote.
pub struct Session<'a> {
    settings: &'a RemoteSettings,
    deadline: &'a Deadline,
    link: Link,
    /// Why a callback gave up. libgit2 replaces the text of such errors with its own.
    failure: RefCell<Option<Error>>,
    /// What the server and its hooks printed.
    words: RefCell<Vec<u8>>,
}

impl<'a> Session<'a> {
    pub fn new(settings: &'a RemoteSettings, deadline: &'a Deadline, link: Link) -> Self {
        Self {
            settings,
            deadline,
            link,
            failure: RefCell::default(),
            words: RefCell::default(),
        }
    }

    /// Lists the refs, and downloads the tip if the cache lacks it.
    pub fn fetch(&self, cache: &Cache) -> Result<Tip, Error> {
        let repository = cache.open()?;
        let mut remote = self.remote(&repository)?;
        let mut connection = self.connect(&mut remote, Direction::Fetch)?;
        let tip = self.refs(&connection)?.tip(self.settings)?;
        if !cache::has_tip(&repository, tip.commit) {
            self.download(&mut connection, &[format!("refs/heads/{}", tip.branch)], 1)?;
            cache.set_tip(&repository, tip.commit)?;
        }
        Ok(tip)
    }

    /// Downloads these refs as they stand now, and says whether that is where they were expected.
    pub fn fetch_refs(
        &self,
        cache: &Cache,
        refs: &[(String, ObjectId)],
        depth: u32,
    ) -> Result<bool, Error> {
        let repository = cache.open()?;
        let mut remote = self.remote(&repository)?;
        let mut connection = self.connect(&mut remote, Direction::Fetch)?;
        let present = self.refs(&connection)?.ids;
        let names: Vec<_> = refs
            .iter()
            .map(|(name, _)| name.clone())
            .filter(|name| present.contains_key(name))
            .collect();
        if !names.is_empty() {
            self.download(&mut connection, &names, depth)?;
            // No ref is kept for these, so the tip stays the only commit that a fetch offers.
            cache::tip(&repository).map_or(Ok(()), |tip| cache.cut_history_at(tip))?;
        }
        Ok(refs.iter().all(|(name, id)| present.get(name) == Some(id)))
    }

    fn download(
        &self,
        connection: &mut RemoteConnection<'_, '_, '_>,
        names: &[String],
        depth: u32,
    ) -> Result<(), Error> {
        self.deadline.start_transfer();
        let mut options = FetchOptions::new();
        options.depth(depth.try_into().unwrap_or(i32::MAX));
        options
            .download_tags(AutotagOption::None)
            .remote_callbacks(self.callbacks());
        connection
            .remote()
            .download(names, Some(&mut options))
            .map_err(|error| self.transfer_error(error))
    }

    /// Where the remote has one ref now.
    pub fn look_up(&self, cache: &Cache, name: &str) -> Result<Option<ObjectId>, Error> {
        let repository = cache.open()?;
        let mut remote = self.remote(&repository)?;
        let connection = self.connect(&mut remote, Direction::Push)?;
        Ok(self.refs(&connection)?.ids.get(name).copied())
    }

    /// A race that is lost during the upload comes back as a refusal.
    pub fn push(&self, cache: &Cache, swap: &Swap) -> Result<Pushed, Error> {
        let repository = cache.open()?;
        let mut remote = self.remote(&repository)?;
        let (connected, outcome) = (Cell::new(false), RefCell::new(None));
        let mut callbacks = self.callbacks();
        // The server is sent the id that it advertised, and swaps the ref only if that still holds.
        callbacks.push_negotiation(|planned| {
            connected.set(true);
            self.deadline.start_transfer();
            let present = planned
                .first()
                .map(|plan| ObjectId::from(plan.src()))
                .filter(|id| !git2::Oid::from(*id).is_zero());
            outcome.replace(swap.settled_by(present));
            let go_on = outcome.borrow().is_none() && self.deadline.has_time();
            go_on
                .then_some(())
                .ok_or_else(|| git2::Error::from_str("not pushed"))
        });
        // `push` itself succeeds when the server refuses.
        callbacks.push_update_reference(|_, refusal| {
            outcome.replace(Some(refusal.map_or(Pushed::Done, |reason| {
                Pushed::Refused(self.with_words(reason))
            })));
            Ok(())
        });
        let refspec = [swap.refspec()];
        let result = remote.push(
            &refspec,
            Some(PushOptions::new().remote_callbacks(callbacks)),
        );
        match (outcome.take(), result) {
            (Some(outcome), _) => Ok(outcome),
            (None, Err(error)) if connected.get() => Err(self.transfer_error(error)),
            (None, Err(error)) => Err(self.connection_error(&error)),
            (None, Ok(())) => {
                Err(self.connection_error(&git2::Error::from_str("it did not confirm the push")))
            }
        }
    }

    fn remote<'r>(&self, repository: &'r Repository) -> Result<git2::Remote<'r>, Error> {
        let url = match self.link {
            Link::Http(_) => format!("{}://remote", http::SCHEME),
            Link::Ssh(_) => self.settings.url.to_string(),
        };
        repository.remote_anonymous(&url).map_err(Error::damaged)
    }

    fn connect<'r, 'c>(
        &self,
        remote: &'c mut git2::Remote<'r>,
        direction: Direction,
    ) -> Result<RemoteConnection<'r, 'c, '_>, Error> {
        remote
            .connect_auth(direction, Some(self.callbacks()), None)
            .map_err(|error| self.connection_error(&error))
    }

    fn refs(&self, connection: &RemoteConnection<'_, '_, '_>) -> Result<Refs, Error> {
        let head = connection
            .default_branch()
            .ok()
            .and_then(|name| String::from_utf8(name.to_vec()).ok());
        let mut refs = Refs {
            head,
            ..Refs::default()
        };
        for advertised in connection
            .list()
            .map_err(|error| self.connection_error(&error))?
        {
            if let Some(name) = setup::name_of(advertised).filter(|name| name.starts_with("refs/"))
            {
                refs.ids
                    .insert(name.into(), ObjectId::from(advertised.oid()));
            }
        }
        Ok(refs)
    }

    fn callbacks(&self) -> RemoteCallbacks<'_> {
        let mut callbacks = RemoteCallbacks::new();
        callbacks.transfer_progress(|progress| {
            self.deadline.allow_for(progress.received_bytes());
            self.deadline.has_time()
        });
        callbacks.push_transfer_progress(|_, _, bytes| self.deadline.allow_for(bytes));
        callbacks.sideband_progress(|said| {
            let mut words = self.words.borrow_mut();
            if words.len() < MOST_WORDS_BYTES {
                words.extend_from_slice(said);
            }
            self.deadline.has_time()
        });
        if let Link::Ssh(ssh) = &self.link {
            callbacks.credentials(|_, _, wanted| {
                ssh.credential(wanted).map_err(|error| self.give_up(error))
            });
            callbacks.certificate_check(|certificate, _| match ssh.check_host(certificate) {
                Ok(()) => Ok(CertificateCheckStatus::CertificateOk),
                Err(error) => Err(self.give_up(error)),
            });
        }
        callbacks
    }

    fn give_up(&self, error: Error) -> git2::Error {
        self.failure.replace(Some(error));
        git2::Error::from_str("given up")
    }

    fn quote(&self, words: &str) -> String {
        match &self.link {
            Link::Http(http) => http.quote(words),
            Link::Ssh(_) => printable(words, &[]),
        }
    }

    /// `reason`, after whatever the server printed apart from its progress.
    fn with_words(&self, reason: &str) -> String {
        let words = String::from_utf8_lossy(&self.words.borrow()).into_owned();
        let lines: Vec<_> = words
            .lines()
            .filter(|line| !line.ends_with(", done.") && !line.contains("% ("))
            .collect();
        match self.quote(&lines.join("\n")) {
            words if words.is_empty() => self.quote(reason),
            words => format!("{words} ({})", self.quote(reason)),
        }
    }

    fn known_failure(&self) -> Option<Error> {
        let late = || Error::TimedOut {
            url: self.settings.url.to_string(),
            after: self.deadline.allowed(),
        };
        let failure = match &self.link {
            Link::Http(http) => http.take_failure(),
            Link::Ssh(_) => self.failure.take(),
        };
        failure.or_else(|| (!self.deadline.has_time()).then(late))
    }

    fn connection_error(&self, error: &git2::Error) -> Error {
        self.known_failure().unwrap_or_else(|| match &self.link {
            Link::Ssh(ssh)
                if error.code() == ErrorCode::Auth || error.message().contains("authenticat") =>
            {
                ssh.denied(&self.quote(error.message()))
            }
            _ => Error::Connection {
                url: self.settings.url.to_string(),
                cause: self.with_words(error.message()),
            },
        })
    }

    /// A transfer reads and writes the cache too, so what is not the link's fault is the cache's.
    fn transfer_error(&self, error: git2::Error) -> Error {
        self.known_failure().unwrap_or_else(|| match error.class() {
            ErrorClass::Net | ErrorClass::Ssh => self.connection_error(&error),
            ErrorClass::Os => Error::damaged(error),
            _ => Error::DamagedCache(self.quote(error.message())),
        })
    }
}
