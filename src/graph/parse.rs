//! Text to `Source`, with swc.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Once;

use swc_common::{BytePos, Spanned};
use swc_ecma_ast::{EsVersion, Program};
use swc_ecma_parser::{EsSyntax, Lexer, Parser, StringInput, Syntax, TsSyntax};

use super::language::{extension, is_typescript};
use super::limits::{self, Gate};
use super::source::{Format, Source, Span};
use super::{Code, Problem, addresses, references};
use crate::error::{Context, Error, Result};
use crate::tree::disk::without_bom;

/// Fills in `source` from its text. `declared` is the format that its name or package fixes.
pub fn script(source: &mut Source, declared: Option<Format>) -> Result<()> {
    with_tree(source, without_bom_span(source), declared, |_, _| {})
}

/// The same for a browser, which also loads what `addresses` finds. `span` is the script's place.
pub fn part(source: &mut Source, span: Span, declared: Option<Format>) -> Result<()> {
    with_tree(source, span, declared, |program, source| {
        addresses::collect(program, &mut source.addresses)
    })
}

/// The tree lives only on a stack that is deep enough for it.
fn with_tree(
    source: &mut Source,
    span: Span,
    declared: Option<Format>,
    visit: fn(&Program, &mut Source),
) -> Result<()> {
    let stack = limits::stack_for(span.len());
    let parsed = crate::stack::with_stack(stack, || {
        parse(source, span, declared)
            .map(|tree| tree.iter().for_each(|program| visit(program, source)))
    });
    parsed.cannot("reserve the memory to parse", &source.path)?
}

pub fn without_bom_span(source: &Source) -> Span {
    source.text.len() - without_bom(&source.text).len()..source.text.len()
}

fn parse(source: &mut Source, span: Span, declared: Option<Format>) -> Result<Option<Program>> {
    let code = &source.text[span.clone()];
    // swc reserves position 0, so positions are offsets into `text` plus one.
    let start = BytePos(span.start as u32 + 1);
    let input = StringInput::new(code, start, start + BytePos(code.len() as u32));
    let lexer = Lexer::new(syntax(&source.path), EsVersion::latest(), input, None);
    let usage = Cell::default();
    let mut parser = Parser::new_from(Gate::new(lexer, &usage));
    let parsed = unless_it_panics(|| match declared {
        Some(Format::Esm) => parser.parse_module().map(Program::Module),
        _ => parser.parse_program(),
    });
    if let Some((excess, at)) = usage.get().excess {
        let line = source.place(&span_at(at)).line;
        let error = Error::new(format!("{}:{line} {excess}", source.path.display()));
        return Err(error.help("that is past the parser's limit; split the file"));
    }
    let Some(parsed) = parsed else {
        let at = usage.get().furthest;
        syntax_error(source, &span_at(at), "the parser cannot read this");
        return Ok(None);
    };
    // swc recovers from many errors, and tells of those only when asked.
    let error = parser.take_errors().into_iter().chain(parsed.as_ref().err().cloned());
    match (error.min_by_key(|error| error.span().lo), parsed) {
        (None, Ok(program)) => {
            let by_syntax = if program.is_module() { Format::Esm } else { Format::CommonJs };
            source.format = declared.unwrap_or(by_syntax);
            references::collect(&program, source);
            Ok(Some(program))
        }
        (error, _) => {
            let error = error.expect("a failed parse has an error");
            syntax_error(source, &span_of(error.span()), &error.kind().msg());
            Ok(None)
        }
    }
}

/// swc takes some broken code, such as `<a:b.c>`, to be impossible.
fn unless_it_panics<T>(parse: impl FnOnce() -> T) -> Option<T> {
    static QUIETED: Once = Once::new();
    QUIETED.call_once(|| {
        let tell = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if info.location().is_none_or(|place| !place.file().contains("swc_ecma_parser")) {
                tell(info);
            }
        }));
    });
    panic::catch_unwind(AssertUnwindSafe(parse)).ok()
}

pub fn json(source: &mut Source) {
    let text = without_bom(&source.text);
    source.format = Format::Json;
    if let Err(error) = serde_json::from_str::<serde::de::IgnoredAny>(text) {
        let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
        let line_start = source.text.len() - text.len() + lines.map(str::len).sum::<usize>();
        let at = line_start + error.column().saturating_sub(1);
        syntax_error(source, &(at..at + 1), &format!("invalid JSON: {error}"));
    }
}

pub fn syntax_error(source: &mut Source, span: &Span, message: &str) {
    let problem = Problem::error(Code::Syntax, message).at(source.place(span));
    source.problems.push(problem);
}

fn span_at(at: BytePos) -> Span {
    span_of(swc_common::Span::new(at, at))
}

pub fn span_of(span: swc_common::Span) -> Span {
    (span.lo.0 as usize).saturating_sub(1)..(span.hi.0 as usize).saturating_sub(1)
}

/// Lenient on purpose: the runtime that will load the file has the last word.
fn syntax(path: &Path) -> Syntax {
    if is_typescript(path) {
        let tsx = extension(path) == "tsx";
        return Syntax::Typescript(TsSyntax { tsx, decorators: true, ..TsSyntax::default() });
    }
    Syntax::Es(EsSyntax {
        jsx: extension(path) == "jsx",
        decorators: true,
        decorators_before_export: true,
        auto_accessors: true,
        import_attributes: true,
        explicit_resource_management: true,
        // CommonJS may return early.
        allow_return_outside_function: true,
        ..EsSyntax::default()
    })
}
