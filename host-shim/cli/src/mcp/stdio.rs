//! The client's end of standard input and output.

use rmcp::transport::io::stdio_pipes;
use tokio::io::{AsyncRead, AsyncWrite};

type Streams = (Box<dyn AsyncRead + Send + Unpin>, Box<dyn AsyncWrite + Send + Unpin>);

/// Without threads where that is possible, since handing a message to one costs more than relaying it.
pub fn open() -> Streams {
    #[cfg(unix)]
    if let (Ok(input), Ok(output)) = (socket(std::io::stdin()), socket(std::io::stdout()))
        && let (Ok(input), Ok(output)) = (polled(input), polled(output))
    {
        return (Box::new(input), Box::new(output));
    }
    let (input, output) = stdio_pipes();
    (Box::new(input), Box::new(output))
}

/// Node gives its children sockets, where rmcp only knows pipes.
#[cfg(unix)]
fn socket(stream: impl std::os::fd::AsFd) -> std::io::Result<std::os::unix::net::UnixStream> {
    let socket = std::os::unix::net::UnixStream::from(stream.as_fd().try_clone_to_owned()?);
    socket.local_addr().map(|_| socket)
}

#[cfg(unix)]
fn polled(socket: std::os::unix::net::UnixStream) -> std::io::Result<tokio::net::UnixStream> {
    socket.set_nonblocking(true)?;
    tokio::net::UnixStream::from_std(socket)
}
