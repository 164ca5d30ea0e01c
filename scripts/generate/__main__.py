"""Rewrites every generated file, and deletes those that nothing makes any more."""

from scripts.generate.files import ROOT, leftovers, outdated, render


def main() -> None:
    files = render()
    for path in outdated(files):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(files[path], encoding="utf-8")
        print(f"wrote {path.relative_to(ROOT)}")
    for path in leftovers(files):
        path.unlink()
        print(f"deleted {path.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
