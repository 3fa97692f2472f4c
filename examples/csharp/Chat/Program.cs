// Answers each line of input, and remembers the conversation. The argument is the model.

using var chat = new Tokenmill.Chat(args[0]);
while (Console.ReadLine() is string message)
{
    await foreach (string text in chat.SendAsync(message)) Console.Write(text);
    Console.WriteLine();
}
