define swiftcc void @other() {
  ret void
}
