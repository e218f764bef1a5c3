//! The parser's limits. swc has none, and overflows its stack on deep nesting, so it reads its
//! tokens through a gate that ends the file where a limit is passed.

use std::cell::Cell;

use swc_atoms::Atom;
use swc_common::{BytePos, Span};
use swc_ecma_ast::EsVersion;
use swc_ecma_parser::error::Error;
use swc_ecma_parser::input::Tokens;
use swc_ecma_parser::unstable::{Token, TokenAndSpan, TokenFlags, TokenValue};
use swc_ecma_parser::{Context, Lexer, SyntaxFlags};

/// Over 10,000 levels of any construct in a release build. Node gives up at about 2,000.
const MAX_PARSER_STACK: usize = 64 << 20;
const MAX_ELSE_IFS: usize = 20_000;
const MAX_TOKENS: usize = 5_000_000;
/// TypeScript is parsed by trial and error, which reads the same tokens again.
const MAX_READS: usize = 4 * MAX_TOKENS;
/// `a + b + …` is parsed in a loop, but its tree is visited and freed by recursion.
const STACK_PER_TOKEN: usize = if cfg!(debug_assertions) { 2048 } else { 768 };

/// Enough to parse code of this length, and to walk its tree.
pub fn stack_for(length: usize) -> usize {
    2 * MAX_PARSER_STACK + length.min(MAX_TOKENS) * STACK_PER_TOKEN
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    stack_base: usize,
    reads: usize,
    tokens: usize,
    pub furthest: BytePos,
    else_ifs: usize,
    is_after_else: bool,
    /// What the file does, and where.
    pub excess: Option<(&'static str, BytePos)>,
}

#[derive(Clone)]
pub struct Gate<'a> {
    lexer: Lexer<'a>,
    /// Shared with clones, and not undone when the parser backtracks.
    usage: &'a Cell<Usage>,
}

fn stack_position() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

impl<'a> Gate<'a> {
    pub fn new(lexer: Lexer<'a>, usage: &'a Cell<Usage>) -> Self {
        usage.set(Usage { stack_base: stack_position(), ..Usage::default() });
        Self { lexer, usage }
    }

    fn pass(&mut self, read: fn(&mut Lexer<'a>) -> TokenAndSpan) -> TokenAndSpan {
        let mut usage = self.usage.get();
        if usage.excess.is_some() {
            let end = self.lexer.end_pos();
            return TokenAndSpan {
                token: Token::Eof,
                had_line_break: false,
                span: Span::new(end, end),
            };
        }
        let next = read(&mut self.lexer);
        usage.count(&next);
        self.usage.set(usage);
        next
    }
}

impl Usage {
    fn count(&mut self, next: &TokenAndSpan) {
        self.reads += 1;
        if next.span.lo > self.furthest {
            (self.furthest, self.tokens) = (next.span.lo, self.tokens + 1);
            // These take swc no stack, but time by their square.
            if next.token == Token::If {
                self.else_ifs = if self.is_after_else { self.else_ifs + 1 } else { 0 };
            }
            self.is_after_else = next.token == Token::Else;
        }
        if self.tokens > MAX_TOKENS {
            self.excess = Some(("has over 5 million tokens", next.span.lo));
        } else if self.stack_base.abs_diff(stack_position()) > MAX_PARSER_STACK
            || self.else_ifs > MAX_ELSE_IFS
            || self.reads > MAX_READS
        {
            self.excess = Some(("nests too deeply", next.span.lo));
        }
    }
}

macro_rules! to_lexer {
    ($receiver:ty: $($name:ident($($argument:ident: $kind:ty),*) $(-> $result:ty)?;)*) => {
        $(fn $name(self: $receiver, $($argument: $kind),*) $(-> $result)? {
            self.lexer.$name($($argument),*)
        })*
    };
}

impl<'a> Tokens for Gate<'a> {
    type Checkpoint = <Lexer<'a> as Tokens>::Checkpoint;

    fn next_token(&mut self) -> TokenAndSpan {
        self.pass(Tokens::next_token)
    }

    fn scan_jsx_token(&mut self) -> TokenAndSpan {
        self.pass(Tokens::scan_jsx_token)
    }

    to_lexer! { &Self:
        ctx() -> Context;
        syntax() -> SyntaxFlags;
        target() -> EsVersion;
        checkpoint_save() -> Self::Checkpoint;
        read_string(span: Span) -> &str;
        read_atom(span: Span) -> Atom;
        start_pos() -> BytePos;
        end_pos() -> BytePos;
        has_errors() -> bool;
        diagnostic_checkpoint_save() -> (usize, usize);
        token_flags() -> TokenFlags;
        clone_token_value() -> Option<TokenValue>;
        get_token_value() -> Option<&TokenValue>;
    }

    to_lexer! { &mut Self:
        set_ctx(context: Context);
        ctx_mut() -> &mut Context;
        checkpoint_load(checkpoint: Self::Checkpoint);
        try_load_lookahead(checkpoint: Self::Checkpoint) -> bool;
        set_expr_allowed(allow: bool);
        set_next_regexp(start: Option<BytePos>);
        add_error(error: Error);
        add_module_mode_error(error: Error);
        take_errors() -> Vec<Error>;
        diagnostic_checkpoint_load(checkpoint: (usize, usize));
        take_script_module_errors() -> Vec<Error>;
        set_defer_comments(defer: bool);
        swap_defer_comments(defer: bool) -> Option<bool>;
        finalize_comments();
        update_token_flags(update: impl FnOnce(&mut TokenFlags));
        take_token_value() -> Option<TokenValue>;
        set_token_value(value: Option<TokenValue>);
        first_token() -> TokenAndSpan;
        scan_jsx_open_el_terminal_token() -> TokenAndSpan;
        rescan_jsx_open_el_terminal_token(reset: BytePos) -> TokenAndSpan;
        rescan_jsx_token(reset: BytePos) -> TokenAndSpan;
        rescan_type_gt(span: Span) -> TokenAndSpan;
        scan_jsx_identifier(start: BytePos) -> TokenAndSpan;
        scan_jsx_attribute_value() -> TokenAndSpan;
        rescan_template_token(start: BytePos, has_back_tick: bool) -> TokenAndSpan;
    }
}
