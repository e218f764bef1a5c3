//! Finding the imports and exports in a syntax tree.

use swc_atoms::Atom;
use swc_common::Spanned;
use swc_ecma_ast::*;
use swc_ecma_visit::{Visit, VisitWith};

use super::parse::span_of;
use super::source::{Computed, Reference, ReferenceKind, Source, Span};

/// Part of any specifier by which the probe is imported.
const PROBE: &str = "bump-reload";

pub fn collect(program: &Program, source: &mut Source) {
    // Most files only import at the top, and then their bodies need no visit.
    let has_calls = ["import", "equire", "Worker"].iter().any(|word| has_call(&source.text, word))
        || source.text.contains(PROBE);
    let mut collector =
        Collector { source, has_calls, guards: 0, requires: vec!["require".into()], hot: None };
    program.visit_with(&mut collector);
    source.references.sort_by_key(|reference| reference.span.start);
    source.references.shrink_to_fit();
}

/// Whether `word` occurs before something that could begin a call.
fn has_call(text: &str, word: &str) -> bool {
    memchr::memmem::find_iter(text.as_bytes(), word)
        .any(|at| text[at + word.len()..].trim_start().starts_with(['(', '.', '/', '?']))
}

struct Collector<'a> {
    source: &'a mut Source,
    has_calls: bool,
    /// How many `try` blocks and `.catch()` calls surround the current node.
    guards: usize,
    /// The names under which `require` is known.
    requires: Vec<Atom>,
    /// The name under which the probe's `hot` is known.
    hot: Option<Atom>,
}

impl Collector<'_> {
    fn add(&mut self, specifier: String, quoted: Span, kind: ReferenceKind) -> &mut Reference {
        let reference = Reference::new(specifier, quoted.start + 1..quoted.end - 1, kind);
        self.source.references.push_mut(Reference { is_optional: self.guards > 0, ..reference })
    }

    fn add_string(&mut self, string: &Str, kind: ReferenceKind) -> &mut Reference {
        self.add(string.value.to_string_lossy().into_owned(), span_of(string.span), kind)
    }

    fn add_call(&mut self, argument: &Expr, kind: ReferenceKind) {
        let span = span_of(unwrapped(argument).span());
        match known_start(argument) {
            (specifier, true) => drop(self.add(specifier, span, kind)),
            (prefix, false) => {
                self.source.computed.push(Computed { span, kind, prefix, scope: None })
            }
        }
    }

    fn export(&mut self, name: Atom) {
        self.source.exports.insert(name);
    }

    fn import_decl(&mut self, import: &ImportDecl) {
        let names = import.specifiers.iter().filter_map(|specifier| match specifier {
            ImportSpecifier::Named(named) if !named.is_type_only => Some(match &named.imported {
                Some(name) => name_and_span(name),
                None => (named.local.sym.clone(), span_of(named.local.span)),
            }),
            ImportSpecifier::Default(default) => Some(("default".into(), span_of(default.span))),
            _ => None,
        });
        let reference = self.add_string(&import.src, ReferenceKind::Static);
        reference.names = names.collect();
        reference.has_attributes = import.with.is_some();
        if reference.specifier.contains(PROBE) {
            let mut named = import.specifiers.iter().filter_map(ImportSpecifier::as_named);
            let hot = named.find(|one| {
                one.imported.as_ref().map_or(one.local.sym.clone(), |name| name_and_span(name).0)
                    == "hot"
            });
            self.hot = hot.map(|one| one.local.sym.clone()).or(self.hot.take());
        }
    }

    fn named_export(&mut self, export: &NamedExport) {
        let mut wanted = Vec::new();
        for specifier in &export.specifiers {
            match specifier {
                ExportSpecifier::Named(named) => {
                    self.export(name_and_span(named.exported.as_ref().unwrap_or(&named.orig)).0);
                    wanted.extend((!named.is_type_only).then(|| name_and_span(&named.orig)));
                }
                ExportSpecifier::Namespace(all) => self.export(name_and_span(&all.name).0),
                ExportSpecifier::Default(default) => self.export(default.exported.sym.clone()),
            }
        }
        if let Some(from) = export.src.as_ref().filter(|_| !export.type_only) {
            let reference = self.add_string(from, ReferenceKind::Static);
            reference.names = wanted;
            reference.has_attributes = export.with.is_some();
        }
    }

    fn export_decl(&mut self, decl: &Decl) {
        match decl {
            Decl::Class(class) => self.export(class.ident.sym.clone()),
            Decl::Fn(function) => self.export(function.ident.sym.clone()),
            Decl::Var(var) => var.decls.iter().for_each(|one| self.export_pattern(&one.name)),
            Decl::TsInterface(interface) => self.export(interface.id.sym.clone()),
            Decl::TsTypeAlias(alias) => self.export(alias.id.sym.clone()),
            Decl::TsEnum(values) => self.export(values.id.sym.clone()),
            Decl::TsModule(namespace) => {
                if let TsModuleName::Ident(name) = &namespace.id {
                    self.export(name.sym.clone());
                }
            }
            Decl::Using(_) => {}
        }
    }

    fn export_pattern(&mut self, pattern: &Pat) {
        match pattern {
            Pat::Ident(name) => self.export(name.sym.clone()),
            Pat::Array(array) => array.elems.iter().flatten().for_each(|p| self.export_pattern(p)),
            Pat::Rest(rest) => self.export_pattern(&rest.arg),
            Pat::Assign(assign) => self.export_pattern(&assign.left),
            Pat::Object(object) => object.props.iter().for_each(|property| match property {
                ObjectPatProp::KeyValue(pair) => self.export_pattern(&pair.value),
                ObjectPatProp::Assign(assign) => self.export(assign.key.sym.clone()),
                ObjectPatProp::Rest(rest) => self.export_pattern(&rest.arg),
            }),
            Pat::Invalid(_) | Pat::Expr(_) => {}
        }
    }

    fn guarded(&mut self, node: &impl VisitWith<Self>) {
        self.guards += 1;
        node.visit_with(self);
        self.guards -= 1;
    }

    fn is_require(&self, callee: &Expr) -> bool {
        callee.as_ident().is_some_and(|name| self.requires.contains(&name.sym))
            || is_create_require(callee)
    }
}

impl Visit for Collector<'_> {
    fn visit_module_decl(&mut self, decl: &ModuleDecl) {
        match decl {
            ModuleDecl::Import(import) if !import.type_only => self.import_decl(import),
            ModuleDecl::ExportNamed(export) => self.named_export(export),
            ModuleDecl::ExportAll(all) if !all.type_only => {
                self.add_string(&all.src, ReferenceKind::Static).reexports_all = true;
            }
            ModuleDecl::ExportDecl(export) => self.export_decl(&export.decl),
            ModuleDecl::ExportDefaultDecl(_)
            | ModuleDecl::ExportDefaultExpr(_)
            | ModuleDecl::TsExportAssignment(_) => self.export("default".into()),
            ModuleDecl::TsImportEquals(import) => {
                if import.is_export {
                    self.export(import.id.sym.clone());
                }
                if let TsModuleRef::TsExternalModuleRef(external) = &import.module_ref
                    && !import.is_type_only
                {
                    self.add_string(&external.expr, ReferenceKind::Require);
                }
            }
            _ => {}
        }
        if self.has_calls {
            decl.visit_children_with(self);
        }
    }

    fn visit_stmt(&mut self, statement: &Stmt) {
        if self.has_calls {
            statement.visit_children_with(self);
        }
    }

    /// What `declare module` and namespaces hold is neither imported nor exported at run time.
    fn visit_ts_module_block(&mut self, block: &TsModuleBlock) {
        for item in &block.body {
            match item {
                ModuleItem::ModuleDecl(decl) => decl.visit_children_with(self),
                ModuleItem::Stmt(statement) => statement.visit_with(self),
            }
        }
    }

    fn visit_try_stmt(&mut self, statement: &TryStmt) {
        match statement.handler {
            Some(_) => self.guarded(&statement.block),
            None => statement.block.visit_with(self),
        }
        statement.handler.visit_with(self);
        statement.finalizer.visit_with(self);
    }

    fn visit_var_declarator(&mut self, declarator: &VarDeclarator) {
        if let (Pat::Ident(name), Some(value)) = (&declarator.name, &declarator.init)
            && is_create_require(value)
        {
            self.requires.push(name.sym.clone());
        }
        declarator.visit_children_with(self);
    }

    fn visit_new_expr(&mut self, new: &NewExpr) {
        if new.callee.as_ident().is_some_and(|name| name.sym == "Worker") {
            let file = new
                .args
                .iter()
                .flatten()
                .next()
                .map(|first| by_url(&first.expr, ReferenceKind::Worker));
            self.source.computed.extend(file.filter(|file| !file.prefix.is_empty()));
        }
        new.visit_children_with(self);
    }

    fn visit_call_expr(&mut self, call: &CallExpr) {
        match (&call.callee, call.args.first()) {
            (Callee::Import(_), Some(first)) => self.add_call(&first.expr, ReferenceKind::Dynamic),
            (Callee::Expr(callee), Some(first)) if self.is_require(callee) => {
                self.add_call(&first.expr, ReferenceKind::Require);
            }
            (Callee::Expr(callee), Some(first))
                if callee.as_ident().is_some_and(|name| Some(&name.sym) == self.hot.as_ref()) =>
            {
                self.source.hot.push(by_url(&first.expr, ReferenceKind::Dynamic));
            }
            _ => {}
        }
        match called_name(call) {
            Some("catch") => self.guarded(&call.callee),
            _ => call.callee.visit_with(self),
        }
        call.args.visit_with(self);
    }
}

/// A load of `new URL(PATH, import.meta.url)`.
fn by_url(argument: &Expr, kind: ReferenceKind) -> Computed {
    let (start, is_whole) = match argument.as_new().and_then(|new| new.args.as_deref()) {
        Some([path, _base]) => known_start(&path.expr),
        _ => Default::default(),
    };
    // Unlike a specifier, a URL is relative without a leading `./`.
    let lead = if start.is_empty() || start.starts_with('/') { "" } else { "./" };
    let prefix = [lead, &start, if is_whole { "?" } else { "" }].concat();
    Computed { span: span_of(argument.span()), kind, prefix, scope: None }
}

fn name_and_span(name: &ModuleExportName) -> (Atom, Span) {
    (name.atom().into_owned(), span_of(name.span()))
}

pub(super) fn called_name(call: &CallExpr) -> Option<&str> {
    match &**call.callee.as_expr()? {
        Expr::Ident(name) => Some(&name.sym),
        Expr::Member(member) => Some(&member.prop.as_ident()?.sym),
        _ => None,
    }
}

fn is_create_require(expression: &Expr) -> bool {
    expression.as_call().and_then(called_name) == Some("createRequire")
}

pub(super) fn unwrapped(expression: &Expr) -> &Expr {
    match expression {
        Expr::Paren(inner) => unwrapped(&inner.expr),
        Expr::TsAs(cast) => unwrapped(&cast.expr),
        other => other,
    }
}

/// The text that an expression is sure to start with, and whether that is one whole literal.
pub(super) fn known_start(expression: &Expr) -> (String, bool) {
    match unwrapped(expression) {
        Expr::Lit(Lit::Str(string)) => (string.value.to_string_lossy().into_owned(), true),
        Expr::Tpl(template) => {
            let first = template.quasis[0].cooked.as_ref();
            let text = first.map(|text| text.to_string_lossy().into_owned());
            (text.unwrap_or_default(), template.exprs.is_empty())
        }
        Expr::Bin(sum) if sum.op == BinaryOp::Add => (known_start(&sum.left).0, false),
        _ => (String::new(), false),
    }
}
