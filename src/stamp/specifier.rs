//! Reading and setting the `v` parameter of a specifier, leaving every other byte as it is.

use std::borrow::Cow;

pub fn path(specifier: &str) -> &str {
    &specifier[..memchr::memchr2(b'?', b'#', specifier.as_bytes()).unwrap_or(specifier.len())]
}

/// The query and fragment, with their marks.
pub fn tail(specifier: &str) -> &str {
    &specifier[path(specifier).len()..]
}

pub fn stamp(specifier: &str) -> Option<&str> {
    parts(specifier).0.find_map(value_of)
}

/// Where the stamp stands among the parameters, or would be added.
pub fn stamp_position(specifier: &str) -> usize {
    parts(specifier).0.take_while(|parameter| value_of(parameter).is_none()).count()
}

pub fn with_stamp<'a>(specifier: &'a str, stamp: Option<&str>) -> Cow<'a, str> {
    // Most have no other parameter, and then need no copy.
    let alone = tail(specifier).strip_prefix("?v=").filter(|rest| !rest.contains(['&', '#']));
    match stamp {
        None if alone.is_some() || tail(specifier).is_empty() => path(specifier).into(),
        Some(_) if alone == stamp => specifier.into(),
        _ => rebuilt(specifier, stamp).into(),
    }
}

fn rebuilt(specifier: &str, stamp: Option<&str>) -> String {
    let (parameters, fragment) = parts(specifier);
    let mut result = String::with_capacity(specifier.len() + stamp.map_or(0, |one| one.len() + 3));
    result += path(specifier);
    let mut mark = "?";
    let mut add = |name, value| result.extend([std::mem::replace(&mut mark, "&"), name, value]);
    let mut stamp = stamp;
    for parameter in parameters {
        match value_of(parameter) {
            None => add("", parameter),
            Some(_) => stamp.take().into_iter().for_each(|stamp| add("v=", stamp)),
        }
    }
    stamp.into_iter().for_each(|stamp| add("v=", stamp));
    result + fragment
}

fn parts(specifier: &str) -> (impl Iterator<Item = &str>, &str) {
    let tail = tail(specifier);
    let (query, fragment) = tail.split_at(tail.find('#').unwrap_or(tail.len()));
    (query.strip_prefix('?').into_iter().flat_map(|query| query.split('&')), fragment)
}

fn value_of(parameter: &str) -> Option<&str> {
    parameter.strip_prefix("v=")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stamping_and_stripping_keep_the_rest() {
        for (bare, stamped) in [
            ("./a.js", "./a.js?v=1"),
            ("./a.js?", "./a.js?&v=1"),
            ("./a.js?raw&dev=2", "./a.js?raw&dev=2&v=1"),
            ("./a.js#part?v=9", "./a.js?v=1#part?v=9"),
            ("./한 글.js?x=%20#y", "./한 글.js?x=%20&v=1#y"),
        ] {
            assert_eq!(stamp(bare), None);
            assert_eq!(with_stamp(bare, Some("1")), stamped);
            assert_eq!(with_stamp(stamped, None), bare);
        }
    }

    #[test]
    fn a_stamp_is_replaced_where_it_stands() {
        assert_eq!(with_stamp("./a.js?v=0&x&v=3", Some("1")), "./a.js?v=1&x");
    }
}
