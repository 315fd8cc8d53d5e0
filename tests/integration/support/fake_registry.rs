//! A scriptable OCI registry on loopback, which logs its requests and misbehaves on demand.
//!
//! A test holds a [`FakeRegistry`]. Its [`server`] reads each [`request`], and [`api`] answers
//! honestly from the images in the [`store`]. The test may then change that answer, as
//! [`services`] does to imitate particular registries.

mod api;
mod request;
mod server;
mod services;
mod store;

use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

pub use self::api::Auth;
use self::api::RegistryState;
pub use self::request::Request;
pub use self::server::Reply;
use self::server::Server;
pub use self::store::{INDEX, Image, digest_of};

/// A test's function that gets a request and its honest reply, and gives the reply to send.
type Meddler = Arc<dyn Fn(&Request, Reply) -> Reply + Send + Sync>;

/// A running fake registry. A test pushes images to it, sets how it misbehaves, and reads its log.
///
/// With [`Self::meddle`] it can answer anything, so it also stands in for other HTTP servers: a
/// proxy, a cloud's identity service, or the receiver of notifications.
pub struct FakeRegistry {
    /// `127.0.0.1:PORT`.
    pub host: String,
    state: Arc<Mutex<RegistryState>>,
    meddler: Arc<Mutex<Option<Meddler>>>,
    _server: Server,
}

impl FakeRegistry {
    /// An empty registry that anybody may read.
    pub fn start() -> Self {
        let state = Arc::<Mutex<RegistryState>>::default();
        let meddler = Arc::<Mutex<Option<Meddler>>>::default();
        let server = Server::start({
            let state = Arc::clone(&state);
            let meddler = Arc::clone(&meddler);
            move |head, body| answer(&state, &meddler, &Request::new(head, body))
        });
        let host = server.address.to_string();
        state.lock().unwrap().realm = format!("http://{host}/token");
        Self {
            host,
            state,
            meddler,
            _server: server,
        }
    }

    /// Invents an image for every name and tag but those that hold `missing`.
    pub fn any_name(self) -> Self {
        self.state().store.invents_images = true;
        self
    }

    /// Demands this kind of login. `login` is `user:password`; with `None`, [`Auth::Bearer`] gives
    /// anybody a token.
    pub fn with_auth(self, auth: Auth, login: Option<&str>) -> Self {
        self.state().auth = auth;
        self.set_login(login);
        self
    }

    /// Lists at most this many tags at a time, with a `Link` to the rest.
    pub fn with_page_size(self, size: usize) -> Self {
        self.state().page_size = Some(size);
        self
    }

    /// A `registries` entry that sends every host here.
    pub fn entry(&self) -> Value {
        json!({"host": "*", "endpoint": format!("http://{}", self.host)})
    }

    /// The same entry, with more keys.
    pub fn entry_with(&self, more: Value) -> Value {
        let mut entry = self.entry();
        for (key, value) in more.as_object().unwrap() {
            entry[key] = value.clone();
        }
        entry
    }

    /// Pushes a linux/amd64 image and gives its digest, which depends only on the three arguments.
    pub fn push(&self, repository: &str, tag: &str, content: &str) -> String {
        let image = Image {
            content,
            ..Image::default()
        };
        self.push_image(repository, tag, &image)
    }

    /// Pushes an index with an image for each platform (`linux/arm64`, `linux/arm/v7`).
    pub fn push_index(
        &self,
        repository: &str,
        tag: &str,
        content: &str,
        platforms: &[&str],
    ) -> String {
        let image = Image {
            content,
            platforms,
            ..Image::default()
        };
        self.push_image(repository, tag, &image)
    }

    pub fn push_image(&self, repository: &str, tag: &str, image: &Image) -> String {
        self.state().store.push(repository, tag, image)
    }

    /// Stores any manifest, untagged, and gives its descriptor. A manifest with a `subject` becomes
    /// a referrer.
    pub fn put_manifest(&self, repository: &str, document: &Value) -> Value {
        self.state().store.put_manifest(repository, document)
    }

    /// Stores any manifest, and points a tag at it.
    pub fn push_manifest(&self, repository: &str, tag: &str, document: &Value) {
        let descriptor = self.put_manifest(repository, document);
        self.tag(repository, tag, descriptor["digest"].as_str().unwrap());
    }

    /// Stores a blob and gives its descriptor.
    pub fn put_blob(&self, media_type: &str, content: &[u8]) -> Value {
        self.state().store.put_blob(media_type, content)
    }

    /// Points a tag at a digest.
    pub fn tag(&self, repository: &str, tag: &str, digest: &str) {
        self.state().store.tag(repository, tag, digest);
    }

    /// Deletes a tag, or the manifest or blob with this digest.
    pub fn delete(&self, repository: &str, tag_or_digest: &str) {
        self.state().store.delete(repository, tag_or_digest);
    }

    /// The digest that a tag points at.
    #[track_caller]
    pub fn digest(&self, repository: &str, tag: &str) -> String {
        self.state()
            .store
            .digest(repository, tag)
            .expect("no such tag")
    }

    /// The digest under each keep-tag, sorted.
    pub fn kept_digests(&self, repository: &str) -> Vec<String> {
        let mut tags = self.state().store.tags[repository].clone();
        tags.retain(|tag, _| tag.contains(".keep-"));
        let mut digests = Vec::from_iter(tags.into_values());
        digests.sort();
        digests
    }

    /// The manifest or index with this digest.
    #[track_caller]
    pub fn document(&self, repository: &str, digest: &str) -> Value {
        let state = self.state();
        let document = state.store.manifest(repository, digest);
        document.expect("no such manifest").clone()
    }

    /// The digests of an index's children.
    pub fn children(&self, repository: &str, index: &str) -> Vec<String> {
        let index = self.document(repository, index);
        let children = index["manifests"].as_array().unwrap();
        children
            .iter()
            .map(|child| child["digest"].as_str().unwrap().into())
            .collect()
    }

    /// Changes the `user:password` that the registry accepts.
    pub fn set_login(&self, login: Option<&str>) {
        self.state().login = login.map(Into::into);
    }

    /// Names another URL as the token service.
    pub fn set_realm(&self, url: &str) {
        self.state().realm = url.into();
    }

    /// From now on, each request and its honest reply pass through `meddler`, which may block. It
    /// replaces any earlier meddler.
    pub fn meddle(&self, meddler: impl Fn(&Request, Reply) -> Reply + Send + Sync + 'static) {
        *self.meddler.lock().unwrap() = Some(Arc::new(meddler));
    }

    /// As [`Self::meddle`], for the requests of one [`Request::kind`] alone.
    pub fn meddle_with(
        &self,
        kind: &'static str,
        meddler: impl Fn(&Request, Reply) -> Reply + Send + Sync + 'static,
    ) {
        self.meddle(move |request, honest| {
            if request.kind == kind {
                meddler(request, honest)
            } else {
                honest
            }
        });
    }

    /// From now on, sends `reply` to the requests that meet `condition`, and is honest to the rest.
    pub fn reply_when(
        &self,
        condition: impl Fn(&Request) -> bool + Send + Sync + 'static,
        reply: Reply,
    ) {
        self.meddle(move |request, honest| {
            if condition(request) {
                reply.clone()
            } else {
                honest
            }
        });
    }

    /// From now on, stores nothing in this repository, and sends `reply` to each write there.
    pub fn refuse_writes(&self, repository: &str, reply: Reply) {
        self.state().write_refusals.insert(repository.into(), reply);
    }

    /// Makes every reply honest again.
    pub fn behave(&self) {
        self.state().write_refusals.clear();
        *self.meddler.lock().unwrap() = None;
    }

    /// The requests so far, in order of arrival.
    pub fn log(&self) -> Vec<Request> {
        self.state().log.clone()
    }

    /// The requests so far, each as `HEAD manifests` or `GET token`. The log starts again.
    pub fn take_requests(&self) -> Vec<String> {
        self.state()
            .log
            .drain(..)
            .map(|request| format!("{} {}", request.method, request.kind))
            .collect()
    }

    /// How many requests were of this `Request::kind`.
    pub fn count(&self, kind: &str) -> usize {
        self.state()
            .log
            .iter()
            .filter(|request| request.kind == kind)
            .count()
    }

    fn state(&self) -> MutexGuard<'_, RegistryState> {
        self.state.lock().unwrap()
    }
}

fn answer(
    state: &Mutex<RegistryState>,
    meddler: &Mutex<Option<Meddler>>,
    request: &Request,
) -> Reply {
    let honest = state.lock().unwrap().answer(request);
    // No lock is held while the meddler runs, because it may block or call the registry.
    let meddler = meddler.lock().unwrap().clone();
    match meddler {
        Some(meddle) => meddle(request, honest),
        None => honest,
    }
}
