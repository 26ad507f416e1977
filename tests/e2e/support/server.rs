//! A small HTTP/1.1 server on loopback that keeps what it was sent.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

const WINDOW_PATHS: [&str; 3] = ["/v1/models", "/api/ps", "/api/v0/models"];

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// With names in lower case, and repeated values joined by commas.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

pub struct Server {
    pub port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// `answer` writes the whole response, and can stall or hang up as it likes.
    pub fn start(answer: impl Fn(&Request, &mut TcpStream) + Send + Sync + 'static) -> Self {
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let kept = requests.clone();
        let server = Self::forgetful(move |request, socket| {
            // A model's server of unknown kind may be asked for its window.
            if request.method == "GET" && WINDOW_PATHS.contains(&request.path.as_str()) {
                return respond(socket, 404, &[], "");
            }
            kept.lock().unwrap().push(request.clone());
            answer(request, socket);
        });
        Self { requests, ..server }
    }

    /// Keeps no requests, and leaves every one to `answer`.
    pub fn forgetful(answer: impl Fn(&Request, &mut TcpStream) + Send + Sync + 'static) -> Self {
        Self::at("127.0.0.1", answer)
    }

    /// Like [`Self::forgetful`], at any address of the loopback network.
    pub fn at(
        address: &str,
        answer: impl Fn(&Request, &mut TcpStream) + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind((address, 0)).unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let answer = Arc::new(answer);
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let answer = answer.clone();
                socket.set_nodelay(true).unwrap();
                std::thread::spawn(move || {
                    let mut socket = BufReader::new(socket);
                    while let Some(request) = read_request(&mut socket) {
                        answer(&request, socket.get_mut());
                    }
                });
            }
        });
        server
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

/// Writes a whole response at once. Each header is `name: value`.
pub fn respond(socket: &mut TcpStream, status: u16, headers: &[&str], body: impl AsRef<[u8]>) {
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    let head =
        format!("HTTP/1.1 {status} X\r\n{headers}content-length: {}\r\n\r\n", body.as_ref().len());
    _ = socket.write_all(&[head.as_bytes(), body.as_ref()].concat());
}

fn read_request(socket: &mut BufReader<TcpStream>) -> Option<Request> {
    let mut lines = socket.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next()?;
    let header = |line: String| {
        line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
    };
    let mut headers = BTreeMap::<_, String>::new();
    for (name, value) in lines.filter_map(header) {
        headers.entry(name).and_modify(|all| *all += &format!(", {value}")).or_insert(value);
    }
    let mut body =
        vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    socket.read_exact(&mut body).ok()?;
    let mut words = first.split(' ').map(String::from);
    Some(Request { method: words.next()?, path: words.next()?, headers, body })
}
