//! The URLs that a script hands to the browser: workers, and `new URL(…, import.meta.url)`.

use std::collections::HashMap;

use swc_atoms::Atom;
use swc_common::Spanned;
use swc_ecma_ast::{CallExpr, Expr, ExprOrSpread, NewExpr, OptCall, Program, VarDeclarator};
use swc_ecma_visit::{Visit, VisitWith};

use super::parse::span_of;
use super::references::{called_name, known_start, unwrapped};
use super::source::{Address, Reference, ReferenceKind, Use};

pub fn collect(program: &Program, found: &mut Vec<Address>) {
    program.visit_with(&mut Collector { found, variables: HashMap::new() });
}

struct Collector<'a> {
    found: &'a mut Vec<Address>,
    /// The address that each was declared with.
    variables: HashMap<Atom, usize>,
}

impl Collector<'_> {
    /// Returns whether `argument` spells a whole URL.
    fn add(&mut self, argument: &Expr, usage: Use) -> bool {
        if let Some(&at) = argument.as_ident().and_then(|name| self.variables.get(&name.sym)) {
            self.found[at].usage = usage;
        }
        let relative = argument.as_new().and_then(relative_to_module);
        let text = unwrapped(relative.unwrap_or(argument));
        let (url, true) = known_start(text) else { return false };
        let quoted = span_of(text.span());
        let reference =
            Reference::new(url, quoted.start + 1..quoted.end - 1, ReferenceKind::Dynamic);
        let is_by_document = relative.is_none();
        self.found.push(Address { reference, usage, is_by_document, has_integrity: false });
        true
    }

    fn add_first(&mut self, arguments: &[ExprOrSpread], usage: Use) -> bool {
        arguments.first().is_some_and(|first| self.add(&first.expr, usage))
    }
}

impl Visit for Collector<'_> {
    fn visit_expr(&mut self, expression: &Expr) {
        let is_added = match expression {
            Expr::New(new) if constructs(new, "Worker") || constructs(new, "SharedWorker") => {
                self.add_first(new.args.as_deref().unwrap_or_default(), Use::Worker)
            }
            Expr::New(_) => self.add(expression, Use::File),
            Expr::Call(call) if called_name(call) == Some("addModule") => {
                self.add_first(&call.args, Use::Worker)
            }
            Expr::Call(call) if registers(call) => self.add_first(&call.args, Use::ServiceWorker),
            Expr::Call(call) if called_name(call) == Some("importScripts") => {
                for one in &call.args {
                    self.add(&one.expr, Use::Asset);
                }
                true
            }
            _ => false,
        };
        if !is_added {
            expression.visit_children_with(self);
        }
    }

    fn visit_var_declarator(&mut self, declarator: &VarDeclarator) {
        let value = declarator.init.as_deref().and_then(Expr::as_new).and_then(relative_to_module);
        let at = self.found.len();
        declarator.visit_children_with(self);
        if let Some(name) =
            declarator.name.as_ident().filter(|_| value.is_some() && at < self.found.len())
        {
            self.variables.insert(name.sym.clone(), at);
        }
    }

    /// `navigator.serviceWorker?.register(…)` is no `CallExpr`.
    fn visit_opt_call(&mut self, call: &OptCall) {
        if !(registers(&call.clone().into()) && self.add_first(&call.args, Use::ServiceWorker)) {
            call.visit_children_with(self);
        }
    }
}

fn constructs(new: &NewExpr, name: &str) -> bool {
    new.callee.is_ident_ref_to(name)
        || new.callee.as_member().is_some_and(|member| member.prop.is_ident_with(name))
}

fn relative_to_module(new: &NewExpr) -> Option<&Expr> {
    let [path, base] = new.args.as_deref().filter(|_| constructs(new, "URL"))? else { return None };
    base.expr.as_member().filter(|member| member.obj.is_meta_prop()).map(|_| &*path.expr)
}

fn registers(call: &CallExpr) -> bool {
    fn member<'a>(expression: &'a Expr, name: &str) -> Option<&'a Expr> {
        let member = expression.as_member().or_else(|| expression.as_opt_chain()?.base.as_member());
        member.filter(|one| one.prop.is_ident_with(name)).map(|one| &*one.obj)
    }
    let object = call.callee.as_expr().and_then(|callee| member(callee, "register"));
    object.is_some_and(|object| member(object, "serviceWorker").is_some())
}
