//! Drives libgit2 to fetch and push over HTTP or SSH, and turns its failures into our errors.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use git2::{
    AutotagOption, CertificateCheckStatus, Direction, ErrorClass, ErrorCode, FetchOptions,
    PushOptions, PushUpdate, RemoteCallbacks, RemoteConnection, Repository,
};

use super::deadline::Deadline;
use super::http::{self, HttpSession};
use super::refs::RefListing;
use super::ssh::SshSession;
use super::{ListedRef, RefSwap, RefsFound};
use crate::config::remote::PushOption;
use crate::history::ObjectId;
use crate::outside::git::cache::{self, Cache};
use crate::outside::git::error::{
    Cause, SettingError, is_broken_ssh_login, is_shallow_fetch_unusable, lacks_push_options,
    printable, unsupported_format,
};
use crate::outside::git::settings::RemoteSettings;
use crate::outside::git::{Error, PushOutcome, Tip, setup};

/// How much of what the server prints is kept.
const MOST_OUTPUT_BYTES: usize = 64 << 10;

pub enum Protocol {
    Http(Arc<HttpSession>),
    Ssh(Box<SshSession>),
}

/// One operation on a server. It also gathers what libgit2's callbacks learn meanwhile, so that an
/// error can say more than libgit2 does.
pub struct NetworkSession<'a> {
    settings: &'a RemoteSettings,
    pub(super) deadline: &'a Deadline,
    protocol: Protocol,
    /// Why an SSH callback failed. libgit2 replaces the text of such errors with its own.
    callback_error: RefCell<Option<Error>>,
    /// What the server and its hooks printed.
    server_output: RefCell<Vec<u8>>,
}

impl<'a> NetworkSession<'a> {
    pub fn new(settings: &'a RemoteSettings, deadline: &'a Deadline, protocol: Protocol) -> Self {
        Self {
            settings,
            deadline,
            protocol,
            callback_error: RefCell::default(),
            server_output: RefCell::default(),
        }
    }

    /// Lists the refs, and downloads the tip if the cache lacks it.
    pub fn fetch_tip(&self, cache: &Cache) -> Result<Tip, Error> {
        let repository = cache.open()?;
        let mut remote = self.remote(&repository)?;
        let mut connection = self.connect(&mut remote, Direction::Fetch)?;
        let tip = self.list_refs(&connection)?.tip(self.settings)?;
        if !cache::has_tip(&repository, tip.commit) {
            let branch = format!("refs/heads/{}", tip.branch);
            self.download(&mut connection, cache, &[branch], 1)?;
            cache.set_tip(&repository, tip.commit)?;
        }
        Ok(tip)
    }

    /// Downloads those of these refs that still exist, as they stand now.
    pub fn fetch_refs(
        &self,
        cache: &Cache,
        refs: &[ListedRef],
        depth: u32,
    ) -> Result<RefsFound, Error> {
        let repository = cache.open()?;
        let mut remote = self.remote(&repository)?;
        let mut connection = self.connect(&mut remote, Direction::Fetch)?;
        let present = self.list_refs(&connection)?.ids;
        let names: Vec<String> = refs
            .iter()
            .map(|(name, _)| name.clone())
            .filter(|name| present.contains_key(name))
            .collect();
        if !names.is_empty() {
            self.download(&mut connection, cache, &names, depth)?;
            // No ref is kept for these, so the tip stays the only commit that a fetch offers.
            if let Some(tip) = cache::tip(&repository) {
                cache.cut_history_at(tip)?;
            }
        }
        if refs.iter().all(|(name, id)| present.get(name) == Some(id)) {
            Ok(RefsFound::AsListed)
        } else {
            Ok(RefsFound::Moved)
        }
    }

    /// The remote's refs as they stand now. This connects as a push does.
    pub fn list_for_push(&self, cache: &Cache) -> Result<RefListing, Error> {
        self.list(cache, Direction::Push)
    }

    /// The remote's refs as they stand now. This needs only the right to read.
    pub fn list_for_fetch(&self, cache: &Cache) -> Result<RefListing, Error> {
        self.list(cache, Direction::Fetch)
    }

    fn list(&self, cache: &Cache, direction: Direction) -> Result<RefListing, Error> {
        let repository = cache.open()?;
        let mut remote = self.remote(&repository)?;
        let connection = self.connect(&mut remote, direction)?;
        self.list_refs(&connection)
    }

    /// A race that is lost during the upload comes back as a refusal.
    pub fn push(&self, cache: &Cache, swap: &RefSwap) -> Result<PushOutcome, Error> {
        match &self.protocol {
            Protocol::Http(http) => self.push_over_http(http, cache, swap),
            Protocol::Ssh(_) => self.push_over_ssh(cache, swap),
        }
    }

    fn push_over_ssh(&self, cache: &Cache, swap: &RefSwap) -> Result<PushOutcome, Error> {
        if let Some(new) = swap.new {
            cache.remove_cuts_for_push(swap.expected, new)?;
        }
        let repository = cache.open()?;
        let mut remote = self.remote(&repository)?;
        let has_connected = Cell::new(false);
        let outcome = RefCell::new(None);

        let mut callbacks = self.callbacks();
        // libgit2 calls this between the listing and the upload. It then sends the server the id
        // that was listed, and the server swaps the ref only if that still holds.
        callbacks.push_negotiation(|updates| {
            has_connected.set(true);
            self.deadline.start_transfer();
            outcome.replace(swap.outcome_if_settled(listed_target(updates)));
            if outcome.borrow().is_some() || !self.deadline.has_time() {
                return Err(git2::Error::from_str("not pushed"));
            }
            Ok(())
        });
        // Only this callback tells of a refusal: `push` itself succeeds when the server refuses.
        callbacks.push_update_reference(|_, refusal| {
            outcome.replace(Some(match refusal {
                None => PushOutcome::Done,
                Some(reason) => PushOutcome::Refused(self.with_server_output(reason)),
            }));
            Ok(())
        });
        let mut options = PushOptions::new();
        options.remote_callbacks(callbacks);
        options.remote_push_options(&self.push_options(swap));
        let result = remote.push(&[swap.refspec()], Some(&mut options));

        if let Some(outcome) = outcome.take() {
            return Ok(outcome);
        }
        Err(match result {
            Err(error) if lacks_push_options(error.message()) => self.no_push_options_error(),
            Err(error) if has_connected.get() => self.transfer_error(error),
            Err(error) => self.connection_error(error),
            Ok(()) => self.connection_error(git2::Error::from_str("it did not confirm the push")),
        })
    }

    pub(super) fn push_options(&self, swap: &RefSwap) -> Vec<&str> {
        if !swap.writes_to_branch() {
            return Vec::new();
        }
        Vec::from_iter(self.settings.push_options.iter().map(PushOption::as_str))
    }

    pub(super) fn no_push_options_error(&self) -> Error {
        let url = self.settings.url.to_string();
        SettingError::NoPushOptions { url }.into()
    }

    fn remote<'r>(&self, repository: &'r Repository) -> Result<git2::Remote<'r>, Error> {
        let url = match self.protocol {
            Protocol::Http(_) => format!("{}://remote", http::SCHEME),
            Protocol::Ssh(_) => self.settings.url.to_string(),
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
            .map_err(|error| self.connection_error(error))
    }

    fn list_refs(&self, connection: &RemoteConnection<'_, '_, '_>) -> Result<RefListing, Error> {
        let default_branch = match connection.default_branch() {
            Ok(name) => String::from_utf8(name.to_vec()).ok(),
            Err(_) => None,
        };
        let advertised_refs = connection
            .list()
            .map_err(|error| self.connection_error(error))?;
        let mut listing = RefListing::new(default_branch);
        for advertised in advertised_refs {
            if let Some(name) = setup::utf8_name_of(advertised)
                && name.starts_with("refs/")
            {
                listing.add(name, ObjectId::from(advertised.oid()));
            }
        }
        Ok(listing)
    }

    /// A complete cache gets the whole history, whatever the `depth`.
    fn download(
        &self,
        connection: &mut RemoteConnection<'_, '_, '_>,
        cache: &Cache,
        names: &[String],
        depth: u32,
    ) -> Result<(), Error> {
        self.deadline.start_transfer();
        let mut options = FetchOptions::new();
        let is_shallow = !cache.is_complete();
        if is_shallow {
            options.depth(depth.try_into().unwrap_or(i32::MAX));
        }
        options.download_tags(AutotagOption::None);
        options.remote_callbacks(self.callbacks());
        let Err(error) = connection.remote().download(names, Some(&mut options)) else {
            return Ok(());
        };
        if is_shallow && is_shallow_fetch_unusable(error.message()) {
            let url = self.settings.url.to_string();
            return Err(Error::NoShallowFetch { url });
        }
        Err(self.transfer_error(error))
    }

    /// A progress callback that returns false makes libgit2 stop the transfer.
    fn callbacks(&self) -> RemoteCallbacks<'_> {
        let mut callbacks = RemoteCallbacks::new();
        callbacks.transfer_progress(|progress| {
            self.deadline.extend_for(progress.received_bytes());
            self.deadline.has_time()
        });
        callbacks.push_transfer_progress(|_, _, bytes| self.deadline.extend_for(bytes));
        callbacks.sideband_progress(|output| {
            self.keep_server_output(output);
            self.deadline.has_time()
        });
        if let Protocol::Ssh(ssh) = &self.protocol {
            callbacks.credentials(|_, _, wanted| {
                ssh.next_credential(wanted)
                    .map_err(|error| self.fail_callback(error))
            });
            callbacks.certificate_check(|certificate, _| match ssh.check_host(certificate) {
                Ok(()) => Ok(CertificateCheckStatus::CertificateOk),
                Err(error) => Err(self.fail_callback(error)),
            });
        }
        callbacks
    }

    pub(super) fn keep_server_output(&self, output: &[u8]) {
        let mut kept = self.server_output.borrow_mut();
        if kept.len() < MOST_OUTPUT_BYTES {
            kept.extend_from_slice(output);
        }
    }

    /// Keeps the real error, and gives libgit2 one that only makes it stop.
    fn fail_callback(&self, error: Error) -> git2::Error {
        self.callback_error.replace(Some(error));
        git2::Error::from_str("given up")
    }

    /// A server's words, made safe to print.
    fn quote(&self, words: &str) -> String {
        match &self.protocol {
            Protocol::Http(http) => http.quote(words),
            Protocol::Ssh(_) => printable(words, &[]),
        }
    }

    /// `reason`, after whatever the server printed apart from its progress.
    pub(super) fn with_server_output(&self, reason: &str) -> String {
        let bytes = self.server_output.borrow();
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<&str> = text.lines().filter(|line| !is_progress(line)).collect();
        let output = self.quote(&lines.join("\n"));
        let reason = self.quote(reason);
        if output.is_empty() {
            reason
        } else {
            format!("{output} ({reason})")
        }
    }

    /// libgit2's error may quote the server, which may repeat a token that it was sent. So it is
    /// kept as the source only if no token was sent.
    fn cause(&self, text: String, error: git2::Error) -> Cause {
        match &self.protocol {
            Protocol::Http(http) if http.sends_token() => Cause::from_text(text),
            _ => Cause::new(text, error),
        }
    }

    /// The error that made libgit2 stop, if it came from our own code or from the deadline.
    fn take_own_error(&self) -> Option<Error> {
        let error = match &self.protocol {
            Protocol::Http(http) => http.take_error(),
            Protocol::Ssh(_) => self.callback_error.take(),
        };
        if error.is_none() && !self.deadline.has_time() {
            return Some(self.deadline.timeout_error(&self.settings.url));
        }
        error
    }

    /// For a failure to connect, to log in or to list the refs.
    pub(super) fn connection_error(&self, error: git2::Error) -> Error {
        if let Some(own_error) = self.take_own_error() {
            return own_error;
        }
        if let Some(format) = unsupported_format(error.message()) {
            let location = self.settings.url.to_string();
            return Error::Format { location, format };
        }
        let is_about_login =
            error.code() == ErrorCode::Auth || error.message().contains("authenticat");
        if is_about_login
            && !is_broken_ssh_login(error.message())
            && let Protocol::Ssh(ssh) = &self.protocol
        {
            return ssh.denied(Cause::from_libgit2(error));
        }
        Error::Connection {
            url: self.settings.url.to_string(),
            cause: self.cause(self.with_server_output(error.message()), error),
        }
    }

    /// A transfer reads and writes the cache too, so whatever is not the network's fault is the
    /// cache's.
    fn transfer_error(&self, error: git2::Error) -> Error {
        if let Some(own_error) = self.take_own_error() {
            return own_error;
        }
        match error.class() {
            ErrorClass::Net | ErrorClass::Ssh => self.connection_error(error),
            ErrorClass::Os => Error::damaged(error),
            _ => Error::DamagedCache(self.cause(self.quote(error.message()), error)),
        }
    }
}

/// Where the server listed the one ref that is being pushed, or `None` if it has no such ref.
fn listed_target(updates: &[PushUpdate<'_>]) -> Option<ObjectId> {
    let id = updates.first()?.src();
    if id.is_zero() {
        return None;
    }
    Some(ObjectId::from(id))
}

/// Whether a line is like `Counting objects: 50% (1/2)` or `Counting objects: 2, done.`
fn is_progress(line: &str) -> bool {
    line.ends_with(", done.") || line.contains("% (")
}
