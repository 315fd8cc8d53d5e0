//! The messages of a push: the server's listing, our request, and the server's report.
//! gitprotocol-pack(5) describes them. Each is made of packets, which start with their length.

use std::io::{self, Read};

use super::RefSwap;
use crate::history::ObjectId;

const FLUSH_PACKET: &[u8] = b"0000";
const LENGTH_DIGITS: usize = 4;
/// A report on one ref is a few lines.
const MOST_REPORT_BYTES: usize = 128 << 10;
/// The id that stands for a ref that does not exist.
const NO_REF: ObjectId = ObjectId([0; 20]);
/// The first byte of a packet of the answer says which of these it belongs to.
const REPORT_BAND: u8 = 1;
const OUTPUT_BAND: u8 = 2;
const ERROR_BAND: u8 = 3;

/// Why the server's answer settles nothing. The words of a `Remote` error are not yet safe to print.
#[derive(Debug, thiserror::Error)]
pub enum ProtocolError {
    #[error("its answer ended early")]
    Cut(#[from] io::Error),
    #[error("its answer is not in git's protocol")]
    Malformed,
    #[error("remote error: {0}")]
    Remote(String),
    #[error("it did not confirm the push")]
    NotConfirmed,
}

/// What a push needs of the server's listing.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Listing {
    /// Where the ref stands. `None` if the server has no such ref.
    pub target: Option<ObjectId>,
    pub takes_push_options: bool,
}

/// What the server did with the ref.
#[derive(Debug, PartialEq, Eq)]
pub enum Report {
    Updated,
    /// This holds the server's reason, which is not yet safe to print.
    Refused(String),
}

/// Reads the listing as it arrives, and keeps only what concerns the ref `name`.
pub fn read_listing(mut answer: impl Read, name: &str) -> Result<Listing, ProtocolError> {
    let mut listing = Listing::default();
    let mut next = read_packet(&mut answer)?;
    // Over HTTP, the name of the service comes first, in a section of its own.
    if next.as_ref().is_some_and(|first| first.starts_with(b"#")) {
        read_packet(&mut answer)?;
        next = read_packet(&mut answer)?;
    }
    while let Some(packet) = next {
        let text = String::from_utf8_lossy(&packet);
        let line = text.trim_end_matches('\n');
        let (line, capabilities) = line.split_once('\0').unwrap_or((line, ""));
        listing.takes_push_options |= capabilities.split(' ').any(|one| one == "push-options");
        match line.split_once(' ') {
            Some(("ERR", words)) => return Err(ProtocolError::Remote(words.into())),
            Some((id, listed_name)) if listed_name == name => {
                listing.target = Some(id.parse().or(Err(ProtocolError::Malformed))?);
            }
            Some(_) => {}
            None => return Err(ProtocolError::Malformed),
        }
        next = read_packet(&mut answer)?;
    }
    Ok(listing)
}

/// The request for a swap. The server makes it only if the ref still has the expected id. A
/// deletion has an empty `pack`.
pub fn request(swap: &RefSwap, push_options: &[&str], pack: &[u8]) -> Vec<u8> {
    let old = swap.expected.unwrap_or(NO_REF);
    let new = swap.new.unwrap_or(NO_REF);
    let mut command = format!("{old} {new} {}\0 report-status side-band-64k", swap.name);
    if !push_options.is_empty() {
        command += " push-options";
    }
    let mut request = packet(&command);
    request.extend(FLUSH_PACKET);
    if !push_options.is_empty() {
        request.extend(push_options.iter().flat_map(|option| packet(option)));
        request.extend(FLUSH_PACKET);
    }
    request.extend_from_slice(pack);
    request
}

/// Reads what became of the ref `name`. What the server's hooks print goes to `on_output`.
pub fn read_report(
    mut answer: impl Read,
    name: &str,
    mut on_output: impl FnMut(&[u8]),
) -> Result<Report, ProtocolError> {
    let mut report = Vec::new();
    while let Some(data) = read_packet(&mut answer)? {
        match data.split_first() {
            Some((&REPORT_BAND, part)) => report.extend_from_slice(part),
            Some((&OUTPUT_BAND, output)) => on_output(output),
            Some((&ERROR_BAND, words)) => {
                return Err(ProtocolError::Remote(String::from_utf8_lossy(words).into()));
            }
            // A server that knows no bands sends the report's own packets.
            _ => report.extend(packet(&String::from_utf8_lossy(&data))),
        }
        if report.len() > MOST_REPORT_BYTES {
            return Err(ProtocolError::Malformed);
        }
    }
    find_status(&report, name)
}

fn find_status(mut report: &[u8], name: &str) -> Result<Report, ProtocolError> {
    while !report.is_empty()
        && let Some(packet) = read_packet(&mut report)?
    {
        let text = String::from_utf8_lossy(&packet);
        let line = text.trim_end_matches('\n');
        let (status, rest) = line.split_once(' ').ok_or(ProtocolError::Malformed)?;
        let (subject, reason) = rest.split_once(' ').unwrap_or((rest, ""));
        match status {
            "ERR" => return Err(ProtocolError::Remote(rest.into())),
            "unpack" if rest != "ok" => return Err(ProtocolError::Remote(line.into())),
            "ok" if subject == name => return Ok(Report::Updated),
            "ng" if subject == name => return Ok(Report::Refused(reason.into())),
            _ => {}
        }
    }
    Err(ProtocolError::NotConfirmed)
}

/// The length is in hex, and counts its own digits.
fn packet(text: &str) -> Vec<u8> {
    format!("{:04x}{text}", text.len() + LENGTH_DIGITS).into_bytes()
}

/// `None` for a flush packet, which ends a section.
fn read_packet(from: &mut impl Read) -> Result<Option<Vec<u8>>, ProtocolError> {
    let mut digits = [0; LENGTH_DIGITS];
    from.read_exact(&mut digits)?;
    if digits == FLUSH_PACKET {
        return Ok(None);
    }
    let mut length = [0; 2];
    hex::decode_to_slice(digits, &mut length).or(Err(ProtocolError::Malformed))?;
    let data_length = usize::from(u16::from_be_bytes(length)).checked_sub(LENGTH_DIGITS);
    let mut data = vec![0; data_length.ok_or(ProtocolError::Malformed)?];
    from.read_exact(&mut data)?;
    Ok(Some(data))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAIN: &str = "refs/heads/main";

    /// These packets, and a flush packet.
    fn section(packets: &[&str]) -> String {
        let packets = packets.iter().flat_map(|text| packet(text));
        String::from_utf8(packets.collect()).unwrap() + "0000"
    }

    fn report(answer: &str) -> Result<Report, ProtocolError> {
        read_report(answer.as_bytes(), MAIN, |_| {})
    }

    #[test]
    fn a_listing_gives_the_one_ref_and_whether_options_are_taken() {
        let other = ObjectId([1; 20]);
        let main = ObjectId([2; 20]);
        let first = format!("{other} {MAIN}2\0report-status push-options\n");
        let refs = section(&["version 1\n", &first, &format!("{main} {MAIN}\n")]);
        let answer = section(&["# service=git-receive-pack\n"]) + &refs;
        let listing = read_listing(answer.as_bytes(), MAIN).unwrap();
        assert_eq!(listing.target, Some(main));
        assert!(listing.takes_push_options);

        let no_refs = section(&[&format!("{NO_REF} capabilities^{{}}\0report-status\n")]);
        let listing = read_listing(no_refs.as_bytes(), MAIN).unwrap();
        assert_eq!(listing, Listing::default());

        for length in 0..answer.len() {
            assert!(read_listing(&answer.as_bytes()[..length], MAIN).is_err());
        }
    }

    #[test]
    fn a_report_is_read_however_it_is_split_and_never_if_it_is_cut() {
        let plain = section(&["unpack ok\n", "ng refs/heads/main hook declined\n"]);
        let refused = Report::Refused("hook declined".into());
        assert_eq!(report(&plain).unwrap(), refused);
        for middle in 0..plain.len() {
            let first = format!("\x01{}", &plain[..middle]);
            let second = format!("\x01{}", &plain[middle..]);
            let answer = section(&[&first, "\x02frozen", &second]);
            let mut output = Vec::new();
            let read = read_report(answer.as_bytes(), MAIN, |words| output = words.to_vec());
            assert_eq!(read.unwrap(), refused);
            assert_eq!(output, b"frozen");
            assert!(report(&answer[..middle]).is_err());
        }
    }

    #[test]
    fn only_an_ok_for_this_very_ref_confirms_a_push() {
        let confirmed = section(&["unpack ok\n", "ok refs/heads/main\n"]);
        assert_eq!(report(&confirmed).unwrap(), Report::Updated);
        for answer in [
            section(&[]),
            section(&["unpack ok\n", "ok refs/heads/main2\n"]),
            section(&["unpack disk full\n", "ok refs/heads/main\n"]),
            section(&["\x03fatal"]),
            section(&["ERR denied"]),
            "0003".into(),
            "<html>".into(),
        ] {
            assert!(report(&answer).is_err(), "{answer}");
        }
    }
}
