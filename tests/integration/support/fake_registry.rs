//! A scriptable OCI registry on loopback, which logs its requests and misbehaves on demand.

mod api;
mod server;
mod store;

use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use api::State;
pub use api::{Auth, Request};
pub use server::Reply;
use server::Server;
pub use store::{INDEX, Image, digest_of};

type Meddler = Arc<dyn Fn(&Request, Reply) -> Reply + Send + Sync>;

pub struct FakeRegistry {
    /// `127.0.0.1:PORT`.
    pub host: String,
    state: Arc<Mutex<State>>,
    meddler: Arc<Mutex<Option<Meddler>>>,
    _server: Server,
}

impl FakeRegistry {
    /// An empty registry that anybody may read.
    pub fn start() -> Self {
        let (state, meddler) = (
            Arc::<Mutex<State>>::default(),
            Arc::<Mutex<Option<Meddler>>>::default(),
        );
        let (serving, meddling) = (Arc::clone(&state), Arc::clone(&meddler));
        let server = Server::start(move |head, body| {
            let request = Request::new(head, body);
            let honest = serving.lock().unwrap().answer(&request);
            let meddler = meddling.lock().unwrap().clone();
            if let Some(meddle) = meddler {
                meddle(&request, honest)
            } else {
                honest
            }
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
        self.state().store.any_name = true;
        self
    }

    /// `login` is `user:password`. Without one, `Auth::Bearer` gives anybody a token.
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
        entry
            .as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        entry
    }

    /// Pushes a linux/amd64 image and gives its digest, which depends only on the three arguments.
    pub fn push(&self, repository: &str, tag: &str, content: &str) -> String {
        self.push_image(
            repository,
            tag,
            &Image {
                content,
                ..Image::default()
            },
        )
    }

    /// Pushes an index with an image for each platform (`linux/arm64`, `linux/arm/v7`).
    pub fn push_index(
        &self,
        repository: &str,
        tag: &str,
        content: &str,
        platforms: &[&str],
    ) -> String {
        self.push_image(
            repository,
            tag,
            &Image {
                content,
                platforms,
                ..Image::default()
            },
        )
    }

    pub fn push_image(&self, repository: &str, tag: &str, image: &Image) -> String {
        self.state().store.push(repository, tag, image)
    }

    /// Stores any manifest, untagged, and gives its descriptor. One with a `subject` becomes a referrer.
    pub fn put_manifest(&self, repository: &str, document: &Value) -> Value {
        self.state().store.put_manifest(repository, document)
    }

    /// Stores a blob and gives its descriptor.
    pub fn put_blob(&self, media_type: &str, content: &[u8]) -> Value {
        self.state().store.put_blob(media_type, content)
    }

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

    /// The manifest or index with this digest.
    #[track_caller]
    pub fn document(&self, repository: &str, digest: &str) -> Value {
        self.state().store.manifests[&(repository.into(), digest.into())].clone()
    }

    /// The digests of an index's children.
    pub fn children(&self, repository: &str, index: &str) -> Vec<String> {
        let children = self.document(repository, index)["manifests"].take();
        children
            .as_array()
            .unwrap()
            .iter()
            .map(|child| child["digest"].as_str().unwrap().into())
            .collect()
    }

    pub fn set_login(&self, login: Option<&str>) {
        self.state().login = login.map(Into::into);
    }

    /// Names another URL as the token service.
    pub fn set_realm(&self, url: &str) {
        self.state().realm = url.into();
    }

    /// From now on, each request and its honest reply pass through `meddler`, which may block.
    pub fn meddle(&self, meddler: impl Fn(&Request, Reply) -> Reply + Send + Sync + 'static) {
        *self.meddler.lock().unwrap() = Some(Arc::new(meddler));
    }

    /// Ends the meddling.
    pub fn behave(&self) {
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

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}
