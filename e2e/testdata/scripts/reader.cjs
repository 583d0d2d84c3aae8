exports.read = (path) => {
  try {
    return { content: [{ type: "text", text: require("fs").readFileSync(path, "utf8") }] };
  } catch (error) {
    return { content: [{ type: "text", text: error.message }], isError: true };
  }
};
