//! The little of the inspector's protocol that listing scripts takes.

use std::error::Error;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{Message, WebSocket};

use super::Script;
use super::closer::Closer;
use crate::probe::ModuleUrl;
use crate::process::Process;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const MAX_LISTING: u64 = 64 << 10;

pub struct Client {
    socket: WebSocket<TcpStream>,
    _closer: Closer,
    calls: u64,
    /// The scripts that it has announced: each one's id and URL.
    announced: Vec<(Value, String)>,
}

fn stream(address: SocketAddr, limit: Duration) -> std::io::Result<TcpStream> {
    let limit = limit.max(Duration::from_secs(1));
    let stream = TcpStream::connect_timeout(&address, limit)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(limit)).map(|()| stream)
}

/// The path of its WebSocket. Only that is taken from the answer, never an address.
fn target_id(address: SocketAddr, limit: Duration) -> Result<String> {
    let mut stream = stream(address, limit)?;
    stream.write_all(format!("GET /json/list HTTP/1.1\r\nHost: {address}\r\n\r\n").as_bytes())?;
    let mut answer = BufReader::new(stream.take(MAX_LISTING));
    answer.by_ref().lines().map_while(|line| line.ok()).find(String::is_empty);
    let listing: Value =
        serde_json::Deserializer::from_reader(answer).into_iter().next().ok_or("no answer")??;
    Ok(listing[0]["id"].as_str().ok_or("that port is not an inspector's")?.to_owned())
}

impl Client {
    pub fn connect(address: SocketAddr, process: &Process, limit: Duration) -> Result<Self> {
        let url = format!("ws://{address}/{}", target_id(address, limit)?);
        let config = WebSocketConfig::default()
            .max_frame_size(Some(256 << 20))
            .max_message_size(Some(256 << 20));
        let (socket, _) =
            tungstenite::client::client_with_config(url, stream(address, limit)?, Some(config))?;
        let mut client = Self {
            _closer: Closer::of(socket.get_ref())?,
            socket,
            calls: 0,
            announced: Vec::new(),
        };
        let answer = client.call("Runtime.evaluate", json!({ "expression": "process.pid" }))?;
        (answer["result"]["value"] == process.pid)
            .then_some(client)
            .ok_or("another process answers".into())
    }

    pub fn scripts(&mut self, is_wanted: &dyn Fn(&Path) -> bool) -> Result<Vec<Script>> {
        // Or else a `debugger` statement would stop it.
        self.call("Debugger.setSkipAllPauses", json!({ "skip": true }))?;
        self.call("Debugger.enable", json!({}))?;
        let mut announced = std::mem::take(&mut self.announced);
        announced.sort_by_key(|(id, _)| id.as_str().and_then(|id| id.parse::<u64>().ok()));
        let mut scripts = Vec::new();
        for (id, url) in announced {
            let file = ModuleUrl::parse(&url).map_or_else(|| url.into(), |url| url.file);
            if is_wanted(&file) {
                let answer = self.call("Debugger.getScriptSource", json!({ "scriptId": id }))?;
                scripts.push(Script {
                    file,
                    text: answer["scriptSource"].as_str().unwrap_or_default().into(),
                });
            }
        }
        self.call("Debugger.disable", json!({}))?;
        Ok(scripts)
    }

    /// There is no answer to this: it ends the connection.
    pub fn close_inspector(mut self) {
        let _ = self.call("Runtime.evaluate", json!({ "expression": "process._debugEnd()" }));
    }

    fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.calls += 1;
        let request = json!({ "id": self.calls, "method": method, "params": params });
        self.socket.send(Message::text(request.to_string()))?;
        loop {
            let Message::Text(text) = self.socket.read()? else { continue };
            let mut message: Value = serde_json::from_str(&text)?;
            if message["id"] == self.calls {
                return match message["error"]["message"].as_str() {
                    Some(error) => Err(format!("{method}: {error}").into()),
                    None => Ok(message["result"].take()),
                };
            }
            if let (Some("Debugger.scriptParsed"), Some(url)) =
                (message["method"].as_str(), message["params"]["url"].as_str())
            {
                self.announced.push((message["params"]["scriptId"].clone(), url.to_owned()));
            }
        }
    }
}
