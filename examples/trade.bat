rem Keeps a live run going: a minute after an error it starts again. Ctrl-C ends it.
rem Copy this file to aceformer's folder, and put your own command in it.
cd /d "%~dp0"
:again
.venv\Scripts\aceformer live EURUSD --timeframe H1 --pretrained --commission 3.5 --out runs\account --trade --resume
if %errorlevel% equ 0 exit /b
timeout /t 60
goto again
