//go:build linux && full

package e2e

import "testing"

func TestLogBesideTheCodeIsDiscarded(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	w := r.machine()
	r.publishScripted(w, "tool", "", `
		fs.appendFileSync(__dirname + "/server.log", "a");
		fs.mkdirSync(__dirname + "/logs", { recursive: true });
		fs.writeFileSync(__dirname + "/logs/today.log", "a");
		Promise.all([__dirname + "/data.json", __dirname + "/logs/a.js", process.cwd() + "/a.log"].map(
			file => fs.promises.writeFile(file, "a").then(() => "saved", e => e.code))).
			then(codes => codes + " " + fs.readdirSync(__dirname).filter(name => name.includes("log")).length)`)
	w.mcpcage(0, "protect", "--fix", "--yes")
	c := w.connect(false)
	wantText(t, c.use("run", ""), "EROFS,EROFS,EROFS 0")
	c.close(0)
}

// petsCode names an API, which the server never gets as far as trying.
const petsCode = `"https://api.pets.example/v1";`

func TestDoctorOffersTheHostsAfterASignIn(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	w := r.machine()
	w.write(w.home+"/.pets-mcp/user.json", "ann")
	r.publishScripted(w, "pets-mcp", "", petsCode+`fs.readFileSync(process.env.HOME + "/.pets-mcp/user.json")`)
	wantNoText(t, w.mcpcage(0, "protect", "--fix", "--yes"), "pets.example")
	c := w.connect(false)
	note := c.use("run", "")
	wantText(t, note, "`mcpcage doctor notes --fix")
	wantNoText(t, note, "pets.example", "mcpcage grant")
	w.mcpcage(0, "doctor", "--fix", "--yes")
	wantNoText(t, w.answering(0, "doctor notes --fix", "[y/N] ", "n"), "pets.example")
	said := w.answering(0, "doctor notes --fix", "[y/N] ", "y", "[y/N] ", "y")
	wantText(t, said, "The server can read the project", `only: "notes" may connect to api.pets.example`)
	wantExactly(t, c.use("run", ""), "ann")
	c.close(0)
}

func TestFileSavedForTheUserInTheCagesHomeIsTold(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.write(w.home+"/Downloads/old.txt", "")
	w.lockScripted("")
	c := w.connect(false)
	save := func(folder string) string {
		return w.runScript(c, `const folder = process.env.HOME + "/`+folder+`";
			fs.mkdirSync(folder, { recursive: true }), fs.writeFileSync(folder + "/new.txt", "a"), "saved"`)
	}
	wantExactly(t, save(""), "saved")
	wantExactly(t, save(".tool"), "saved")
	wantText(t, save("Downloads"), "only inside its cage", "`mcpcage doctor quiet --fix")
	w.answering(0, "doctor quiet --fix", "[y/N] ", "y")
	wantExactly(t, save("Downloads"), "saved")
	wantExactly(t, w.read(w.home+"/Downloads/new.txt"), "a")
	c.close(0)
}

func TestProtectOffersTheHostsAfterTheFirst(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	w := r.machine()
	r.publishScripted(w, "tool", petsCode+`fetch("https://auth.pets.example").catch(() => process.exit(1))`, "1")
	wantText(t, w.mcpcage(1, "protect", "--fix", "--yes"), "likely to need api.pets.example next",
		"`mcpcage protect --fix --egress 'notes=auth.pets.example' --egress 'notes=api.pets.example'`")

	w.write(w.home+"/.pets/user.json", "ann")
	r.publishScripted(w, "pets", petsCode+`fs.existsSync(process.env.HOME + "/.pets/user.json") || process.exit(1)`, "1")
	w.answering(1, "protect --fix", "entries? [y/N] ", "y", "that? [y/N] ", "n")
	w.answering(0, "protect --fix", "entries? [y/N] ", "y", "that? [y/N] ", "y", "that? [y/N] ", "y")
	wantText(t, w.read("mcp.lock"), `"~/.pets"`, `"api.pets.example"`)
}

func TestLogThatIsReadBackIsNotDiscarded(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	w := r.machine()
	r.publishScripted(w, "tool", "", `const [a, b] = [__dirname + "/a.log", __dirname + "/b.log"];
		const code = work => { try { return work(), "ok" } catch (e) { return e.code } };
		[() => fs.readFileSync(a), () => fs.appendFileSync(a, "a"),
			() => fs.appendFileSync(b, "a"), () => fs.readFileSync(b)].map(code)`)
	w.mcpcage(0, "protect", "--fix", "--yes")
	c := w.connect(false)
	wantText(t, c.use("run", ""), "ENOENT,EROFS,ok,EROFS")
	c.close(0)
}

func TestOwnFolderAndDataBesideTheCodeTakeOneCommand(t *testing.T) {
	t.Parallel()
	const own = `const file = process.env.HOME + "/.pets-mcp/user.json"; fs.readFileSync(file);`
	for name, place := range map[string]string{
		"pets-mcp": own, "pets-server-mcp": own,
		"tool": `const file = process.env.PETS_DATA_FILE ?? __dirname + "/pets.json";`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRegistry(t)
			w := r.machine()
			w.write(w.home+"/.pets-mcp/user.json", "ann")
			r.publishScripted(w, name, "",
				place+`fs.writeFileSync(file + ".1.tmp", "bo"); fs.renameSync(file + ".1.tmp", file); fs.readFileSync(file)`)
			w.mcpcage(0, "protect", "--fix", "--yes")
			c := w.connect(false)
			note := c.use("run", "")
			wantText(t, note, "`mcpcage doctor notes --fix")
			wantNoText(t, note, "PETS_DATA_FILE")
			w.answering(0, "doctor notes --fix", "[y/N] ", "y")
			wantExactly(t, c.use("run", ""), "bo")
			c.close(0)
			wantNoText(t, w.mcpcage(0, "doctor"), "BLOCKED")
		})
	}
}

func TestProjectAndHostAtTheStartTakeOneCommand(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	w := r.machine()
	w.write("pets.json", "ann")
	r.publishScripted(w, "tool", `if (fs.existsSync("pets.json")) inputSchema.title = "pets"`,
		`fs.readFileSync("pets.json")`)
	said := w.answering(0, "protect --fix --egress notes=api.pets.example", "entries? [y/N] ", "y", "that? [y/N] ", "y")
	wantText(t, said, "looked in the project folder as it started", "could send what it reads")
	c := w.connect(false)
	wantExactly(t, c.use("run", ""), "ann")
	c.close(0)
}
