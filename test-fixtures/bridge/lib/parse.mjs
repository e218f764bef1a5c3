export function parse(message) {
  const [name, ...rest] = message.replace(/^\//, "").split(" ");
  return { name, argument: rest.join(" ") };
}
